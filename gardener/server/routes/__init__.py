"""The HTTP interface. A route holds no rule: it names an operation and its arguments."""
