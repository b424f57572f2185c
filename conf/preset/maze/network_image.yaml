agent: {centre: true, batch_size: 64}
