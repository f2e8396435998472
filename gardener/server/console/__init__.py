"""The operator's pages. They call the operations that the HTTP interface calls, and add no rule."""
