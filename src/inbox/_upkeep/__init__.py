"""Looking after an inbox as a whole: `doctor`, `export`, `import` and `prune`."""
