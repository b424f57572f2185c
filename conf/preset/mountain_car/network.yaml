env: {bins: null}
limit: 100000
eval: {episodes: 200}
