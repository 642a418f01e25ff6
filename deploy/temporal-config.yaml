# Tenants take turns on a task queue, so that one's backlog does not hold up another's.
matching.enableFairness:
  - value: true
# A worker with a free slot takes its workflow's next step itself, without a trip through the queue.
system.enableActivityEagerExecution:
  - value: true
