# `promtool test rules config/alerts.test.yml`. Each rule fires for the brain that is in trouble,
# and for none of those beside it. Time starts at 0, with one sample a minute.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: quiet, cold and disabled brains fire nothing
    interval: 1m
    input_series:
      - series: up{job="gardener"}
        values: 1x180
      - series: gardener_ledger_up
        values: 1x180
      - series: gardener_start_timestamp_seconds
        values: 0x180
      - series: gardener_patrol_interval_seconds
        values: 3600x180
      - series: gardener_last_backup_timestamp_seconds
        values: 1x180
      - series: gardener_brain_enabled{brain="quiet"}
        values: 1x180
      - series: gardener_brain_warm{brain="quiet"}
        values: 1x180
      - series: gardener_watcher_armed{brain="quiet"}
        values: 1x180
      - series: gardener_last_scan_timestamp_seconds{brain="quiet"}
        values: 0x59 3600x59 7200x60
      - series: gardener_pending_files{brain="quiet"}
        values: 0x180
      - series: gardener_ticks_total{brain="quiet", trigger="events", outcome="error"}
        values: 0x180
      - series: gardener_ticks_total{brain="quiet", trigger="events", outcome="ok"}
        values: 0x180
      - series: gardener_brain_enabled{brain="cold"}
        values: 1x180
      - series: gardener_brain_warm{brain="cold"}
        values: 0x180
      - series: gardener_watcher_armed{brain="cold"}
        values: 0x180
      - series: gardener_last_scan_timestamp_seconds{brain="cold"}
        values: _x60 3600x59 7200x60
      - series: gardener_brain_enabled{brain="disabled"}
        values: 0x180
      - series: gardener_brain_warm{brain="disabled"}
        values: 1x180
      - series: gardener_watcher_armed{brain="disabled"}
        values: 0x180
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"}) or vector(0)', eval_time: 10m, exp_samples: [{value: 0}]}
      - {expr: 'count(ALERTS{alertstate="firing"}) or vector(0)', eval_time: 40m, exp_samples: [{value: 0}]}
      - {expr: 'count(ALERTS{alertstate="firing"}) or vector(0)', eval_time: 3h, exp_samples: [{value: 0}]}

  - name: a daemon that stays down, but not a restart
    interval: 1m
    input_series:
      - series: up{job="gardener"}
        values: 1 0 0 1 1 0x20
      - series: up{job="other"}
        values: 0x25
    alert_rule_test:
      - {alertname: GardenerDown, eval_time: 6m}
      - alertname: GardenerDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: gardener, severity: critical}
            exp_annotations:
              summary: Gardener does not answer. Run `gardener doctor`.

  - name: a ledger that stays away
    interval: 1m
    input_series:
      - series: gardener_ledger_up
        values: 1 0 1 0x20
    alert_rule_test:
      - {alertname: GardenerLedgerDown, eval_time: 6m}
      - alertname: GardenerLedgerDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No memory can be read or written. Run `gardener doctor`.

  - name: a broken chain
    interval: 1m
    input_series:
      - series: gardener_audit_chain_ok
        values: 1x4 0x5
    alert_rule_test:
      - {alertname: GardenerAuditChainBroken, eval_time: 3m}
      - alertname: GardenerAuditChainBroken
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Something else has changed the ledger. Run `gardener audit verify`.

  - name: ticks that fail even at the longest backoff, but not a stray failure
    interval: 1m
    input_series:
      - series: gardener_ticks_total{brain="shop", trigger="events", outcome="error"}
        values: 9x4 10x4 11x4 12x4 13x4 14x4 15x4
      - series: gardener_ticks_total{brain="shop", trigger="events", outcome="ok"}
        values: 40x34
      - series: gardener_ticks_total{brain="busy", trigger="events", outcome="error"}
        values: 0+1x34
      - series: gardener_ticks_total{brain="busy", trigger="read", outcome="ok"}
        values: 0+20x34
      - series: gardener_ticks_total{brain="once", trigger="patrol", outcome="error"}
        values: 0x19 1x14
      - series: gardener_ticks_total{brain="once", trigger="patrol", outcome="ok"}
        values: 3x34
    alert_rule_test:
      - alertname: GardenerTicksFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {brain: shop, severity: critical}
            exp_annotations:
              summary: Most ticks of shop fail. `gardener status` says why.

  - name: an enabled, warm brain with no watcher
    interval: 1m
    input_series:
      - series: gardener_brain_enabled{brain="shop"}
        values: 1x20
      - series: gardener_brain_warm{brain="shop"}
        values: 1x20
      - series: gardener_watcher_armed{brain="shop"}
        values: 0 1 1 0x17
    alert_rule_test:
      - {alertname: GardenerWatcherMissing, eval_time: 6m}
      - alertname: GardenerWatcherMissing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {brain: shop, severity: warning}
            exp_annotations:
              summary: Nothing watches shop. `gardener status` says why.

  - name: scans that stopped or never happened, but not a long first one
    interval: 1m
    input_series:
      - series: gardener_start_timestamp_seconds
        values: 0x60
      - series: gardener_patrol_interval_seconds
        values: 900x60
      - series: gardener_brain_enabled{brain="stopped"}
        values: 1x60
      - series: gardener_last_scan_timestamp_seconds{brain="stopped"}
        values: 0x60
      - series: gardener_brain_enabled{brain="never"}
        values: 1x60
      - series: gardener_pending_files{brain="never"}
        values: 0x60
      - series: gardener_brain_enabled{brain="huge"}
        values: 1x60
      - series: gardener_pending_files{brain="huge"}
        values: 400000-5000x60
      - series: gardener_brain_enabled{brain="disabled"}
        values: 0x60
      - series: gardener_last_scan_timestamp_seconds{brain="disabled"}
        values: 0x60
    alert_rule_test:
      - {alertname: GardenerScanOverdue, eval_time: 40m}
      - alertname: GardenerScanOverdue
        eval_time: 50m
        exp_alerts:
          - exp_labels: {brain: stopped, severity: warning}
            exp_annotations:
              summary: Two patrols of stopped were missed. Run `gardener doctor`.
          - exp_labels: {brain: never, severity: warning}
            exp_annotations:
              summary: Two patrols of never were missed. Run `gardener doctor`.

  - name: a backlog that stands, but not one that drains or comes and goes
    interval: 1m
    input_series:
      - series: gardener_pending_files{brain="shop"}
        values: 30x30
      - series: gardener_pending_files{brain="draining"}
        values: 9000-100x30
      - series: gardener_pending_files{brain="busy"}
        values: 3x9 0 3x9 0 3x9
    alert_rule_test:
      - {alertname: GardenerBacklogStuck, eval_time: 10m}
      - alertname: GardenerBacklogStuck
        eval_time: 25m
        exp_alerts:
          - exp_labels: {brain: shop, severity: warning}
            exp_annotations:
              summary: The changed files of shop are not being indexed. See `gardener status`.

  - name: repeated conflicts, but not one
    interval: 1m
    input_series:
      - series: gardener_reconciles_total{brain="shop", outcome="conflict"}
        values: 0x19 1x19 2x90
      - series: gardener_reconciles_total{brain="shop", outcome="yielded"}
        values: 0+1x130
    alert_rule_test:
      - {alertname: GardenerReconcileConflicts, eval_time: 35m}
      - alertname: GardenerReconcileConflicts
        eval_time: 45m
        exp_alerts:
          - exp_labels: {brain: shop, outcome: conflict, severity: warning}
            exp_annotations:
              summary: Reconciles of shop keep losing to edits. Run `gardener reconcile`.
      - {alertname: GardenerReconcileConflicts, eval_time: 2h}

  - name: alerts that pile up, but not those of a visit to another branch
    interval: 1m
    input_series:
      - series: gardener_alerts_open{brain="shop", kind="stale_memory"}
        values: 40x90
      - series: gardener_alerts_open{brain="shop", kind="stale_instruction"}
        values: 20x90
      - series: gardener_alerts_open{brain="visit", kind="stale_memory"}
        values: 0x29 200x29 0x30
    alert_rule_test:
      - {alertname: GardenerAlertsPilingUp, eval_time: 55m}
      - alertname: GardenerAlertsPilingUp
        eval_time: 70m
        exp_alerts:
          - exp_labels: {brain: shop, severity: warning}
            exp_annotations:
              summary: Alerts of shop wait for a person. Run `gardener open`.

  - name: hooks that keep giving up, but not a few during a build
    interval: 1m
    input_series:
      - series: gardener_hooks_given_up_total{instance="stuck"}
        values: 0x10 0+2x20 40x30
      - series: gardener_hooks_given_up_total{instance="building"}
        values: 300x20 305x42
    alert_rule_test:
      - {alertname: GardenerHooksGivingUp, eval_time: 10m}
      - alertname: GardenerHooksGivingUp
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: stuck, severity: warning}
            exp_annotations:
              summary: Hooks give up, so agents work without their memories. Run `gardener doctor`.
      - {alertname: GardenerHooksGivingUp, eval_time: 1h}

  - name: a backup that is not taken
    interval: 1m
    input_series:
      - series: gardener_last_backup_timestamp_seconds{instance="failing"}
        values: 0x1680
      - series: gardener_last_backup_timestamp_seconds{instance="daily"}
        values: 0x1449 87000x230
    alert_rule_test:
      - {alertname: GardenerBackupOverdue, eval_time: 25h}
      - alertname: GardenerBackupOverdue
        eval_time: 27h
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning}
            exp_annotations:
              summary: The daily backup of the ledger is overdue. Run `gardener doctor`.
