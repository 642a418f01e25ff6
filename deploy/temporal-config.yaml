# Tenants take turns on a task queue, so that one's backlog does not hold up another's.
matching.enableFairness:
  - value: true
