run: primes
tasks:
  - key: low
    pool: counters
    summary: Count the primes below 50,000
    payload: {from: 0, to: 50000}
  - key: high
    pool: counters
    summary: Count the primes from 50,000 to 100,000
    payload: {from: 50000, to: 100000, fail_once: true}
  - key: total
    pool: counters
    summary: Add up the counts
    depends_on: [low, high]
