limit: 30000
