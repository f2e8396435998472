"""Citations, normal forms and freshness verdicts."""
