"""The reconcile: the pass that updates a brain's alerts, moved anchors and block members."""
