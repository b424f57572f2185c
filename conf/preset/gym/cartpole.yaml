limit: 50000
