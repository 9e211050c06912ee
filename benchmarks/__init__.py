"""Speed and memory, each figure beside its baseline. docs/performance.md explains the method."""
