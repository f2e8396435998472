"""System blocks: named parts of a codebase, and the lease held while they are edited."""
