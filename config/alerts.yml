# A quiet, cold or disabled brain fires nothing: no rule expects traffic. Each `for` outlasts what
# the daemon needs to catch up after a start or a laptop's sleep.
groups:
  - name: gardener
    rules:
      - alert: GardenerDown
        expr: up{job="gardener"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Gardener does not answer. Run `gardener doctor`.

      - alert: GardenerLedgerDown
        expr: gardener_ledger_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No memory can be read or written. Run `gardener doctor`.

      - alert: GardenerAuditChainBroken
        expr: gardener_audit_chain_ok == 0
        labels: {severity: critical}
        annotations:
          summary: Something else has changed the ledger. Run `gardener audit verify`.

      # Failed ticks are retried at least every five minutes.
      - alert: GardenerTicksFailing
        expr: |
          sum without (trigger, outcome) (increase(gardener_ticks_total{outcome="error"}[15m]))
            > sum without (trigger, outcome) (increase(gardener_ticks_total{outcome="ok"}[15m])) + 1.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most ticks of {{ $labels.brain }} fail. `gardener status` says why.

      - alert: GardenerWatcherMissing
        expr: gardener_watcher_armed == 0 and gardener_brain_enabled == 1 and gardener_brain_warm == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nothing watches {{ $labels.brain }}. `gardener status` says why.

      # A brain that has never been scanned is overdue from the daemon's start, unless its first
      # scan is under way.
      - alert: GardenerScanOverdue
        expr: |
          time() - (
            gardener_last_scan_timestamp_seconds
            or (
              (0 * gardener_brain_enabled + ignoring (brain) group_left () gardener_start_timestamp_seconds)
              unless delta(gardener_pending_files[10m]) < 0
            )
          ) > ignoring (brain) group_left () (2 * gardener_patrol_interval_seconds)
          and gardener_brain_enabled == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Two patrols of {{ $labels.brain }} were missed. Run `gardener doctor`.

      - alert: GardenerBacklogStuck
        expr: |
          min_over_time(gardener_pending_files[15m]) > 0
          and gardener_pending_files >= gardener_pending_files offset 15m
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The changed files of {{ $labels.brain }} are not being indexed. See `gardener status`.

      # A conflict is a reconcile that lost twice in a row. One is bad luck.
      - alert: GardenerReconcileConflicts
        expr: increase(gardener_reconciles_total{outcome="conflict"}[1h]) > 1.5
        labels: {severity: warning}
        annotations:
          summary: Reconciles of {{ $labels.brain }} keep losing to edits. Run `gardener reconcile`.

      - alert: GardenerAlertsPilingUp
        expr: sum without (kind) (gardener_alerts_open) > 50
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Alerts of {{ $labels.brain }} wait for a person. Run `gardener open`.

      # A hook fails silently, and the agent goes on without its memories. A few are a busy machine.
      - alert: GardenerHooksGivingUp
        expr: increase(gardener_hooks_given_up_total[15m]) > 10
        labels: {severity: warning}
        annotations:
          summary: Hooks give up, so agents work without their memories. Run `gardener doctor`.

      # The series is 0 before the first backup, and absent on PostgreSQL.
      - alert: GardenerBackupOverdue
        expr: time() - gardener_last_backup_timestamp_seconds > 26 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The daily backup of the ledger is overdue. Run `gardener doctor`.
