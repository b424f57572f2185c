limit: = 25000 * floor
agent: {alpha: 0.001, centre: false}
