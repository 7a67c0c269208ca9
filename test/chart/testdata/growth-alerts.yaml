# promtool tests of the alerts on pools that do not grow.
rule_files: [../../../charts/hetzner-autoscaler/files/alerts.yaml]

tests:
  - name: a blocked group fires until it recovers, whatever a standby says
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_group_blocked{instance="leader", pod="a", pool="web", group="web"}', values: 1x29 0x30}
      - {series: 'hetzner_autoscaler_group_blocked{instance="leader", pod="a", pool="db", group="db"}', values: 0x60}
      - {series: 'hetzner_autoscaler_group_blocked{instance="standby", pod="b", pool="web", group="web"}', values: 1x60}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - eval_time: 10m
        expr: &groupBlocked sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerGroupBlocked", alertstate="firing"})
        exp_samples: []
      - {eval_time: 20m, expr: *groupBlocked, exp_samples: [{labels: '{pool="web", group="web", severity="warning"}', value: 1}]}
      - {eval_time: 35m, expr: *groupBlocked, exp_samples: []}

  - name: a change of leader does not restart the wait
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_group_blocked{instance="leader", pod="a", pool="web", group="web"}', values: 1x20}
      - {series: 'hetzner_autoscaler_group_blocked{instance="standby", pod="b", pool="web", group="web"}', values: 1x20}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x9 90+60x10}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x9 30x10}
    promql_expr_test:
      - {eval_time: 16m, expr: *groupBlocked, exp_samples: [{labels: '{pool="web", group="web", severity="warning"}', value: 1}]}

  - name: a stock-out fires across the longest backoff, unless a fallback delivers
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="web", cause="out_of_stock"}', values: 0x4 3x29 6x60}
      - {series: 'hetzner_autoscaler_server_creation_seconds_count{instance="leader", pod="a", pool="web"}', values: 0x95}
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="db", cause="out_of_stock"}', values: 0x4 3x90}
      - {series: 'hetzner_autoscaler_server_creation_seconds_count{instance="leader", pod="a", pool="db"}', values: 0x6 3x88}
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="ci", cause="timeout"}', values: 0x4 3x90}
    promql_expr_test:
      - eval_time: 15m
        expr: &poolSoldOut sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerPoolSoldOut", alertstate="firing"})
        exp_samples: []
      - {eval_time: 25m, expr: *poolSoldOut, exp_samples: [{labels: '{pool="web", severity="warning"}', value: 1}]}
      - {eval_time: 34m, expr: *poolSoldOut, exp_samples: [{labels: '{pool="web", severity="warning"}', value: 1}]}
      - {eval_time: 80m, expr: *poolSoldOut, exp_samples: []}

  - name: a limit fires at once, even if part of the order arrived
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="web", cause="quota_exceeded"}', values: 0x4 2x60}
      - {series: 'hetzner_autoscaler_server_creation_seconds_count{instance="leader", pod="a", pool="web"}', values: 0x4 8x60}
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="db", cause="cost_limit"}', values: 0x4 1x60}
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="ci", cause="out_of_stock"}', values: 0x4 1x60}
    promql_expr_test:
      - eval_time: 4m
        expr: &limitReached sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerLimitReached", alertstate="firing"})
        exp_samples: []
      - eval_time: 6m
        expr: *limitReached
        exp_samples:
          - {labels: '{pool="web", cause="quota_exceeded", severity="warning"}', value: 1}
          - {labels: '{pool="db", cause="cost_limit", severity="warning"}', value: 1}
      - {eval_time: 50m, expr: *limitReached, exp_samples: []}

  - name: errors fire in a pool that gets nothing, and not in one whose retry worked
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="web", cause="access_denied"}', values: 0x4 2x60}
      - {series: 'hetzner_autoscaler_server_creation_seconds_count{instance="leader", pod="a", pool="web"}', values: 0x65}
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="db", cause="api_error"}', values: 0x4 1x60}
      - {series: 'hetzner_autoscaler_server_creation_seconds_count{instance="leader", pod="a", pool="db"}', values: 0x11 1x53}
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="ci", cause="max_size"}', values: 0x4 1x60}
    promql_expr_test:
      - eval_time: 15m
        expr: &ordersFailing sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerOrdersFailing", alertstate="firing"})
        exp_samples: []
      - {eval_time: 25m, expr: *ordersFailing, exp_samples: [{labels: '{pool="web", cause="access_denied", severity="warning"}', value: 1}]}
      - {eval_time: 50m, expr: *ordersFailing, exp_samples: []}

  - name: a full pool fires, and neither one with room nor one whose max is 0
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_pool_running_size{instance="leader", pod="a", pool="web"}', values: 3x39 2x20}
      - {series: 'hetzner_autoscaler_pool_max_size{instance="leader", pod="a", pool="web"}', values: 3x60}
      - {series: 'hetzner_autoscaler_pool_running_size{instance="standby", pod="b", pool="web"}', values: 3x60}
      - {series: 'hetzner_autoscaler_pool_max_size{instance="standby", pod="b", pool="web"}', values: 3x60}
      - {series: 'hetzner_autoscaler_pool_running_size{instance="leader", pod="a", pool="db"}', values: 2x60}
      - {series: 'hetzner_autoscaler_pool_max_size{instance="leader", pod="a", pool="db"}', values: 3x60}
      - {series: 'hetzner_autoscaler_pool_running_size{instance="leader", pod="a", pool="ci"}', values: 0x60}
      - {series: 'hetzner_autoscaler_pool_max_size{instance="leader", pod="a", pool="ci"}', values: 0x60}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - eval_time: 25m
        expr: &poolAtMax sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerPoolAtMax", alertstate="firing"})
        exp_samples: []
      - {eval_time: 35m, expr: *poolAtMax, exp_samples: [{labels: '{pool="web", severity="info"}', value: 1}]}
      - {eval_time: 45m, expr: *poolAtMax, exp_samples: []}

  - name: servers that never join fire from one round to the next, although they were delivered
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_failures_total{instance="leader", pod="a", pool="web", cause="never_joined"}', values: 0x14 5x44 10x90}
      - {series: 'hetzner_autoscaler_server_creation_seconds_count{instance="leader", pod="a", pool="web"}', values: 0 5x44 10x105}
      - {series: 'hetzner_autoscaler_failures_total{instance="standby", pod="b", pool="db", cause="never_joined"}', values: 3x150}
    promql_expr_test:
      - eval_time: 10m
        expr: &serversNeverJoin sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerServersNeverJoin", alertstate="firing"})
        exp_samples: []
      - {eval_time: 16m, expr: *serversNeverJoin, exp_samples: [{labels: '{pool="web", severity="warning"}', value: 1}]}
      - {eval_time: 59m, expr: *serversNeverJoin, exp_samples: [{labels: '{pool="web", severity="warning"}', value: 1}]}
      - {eval_time: 125m, expr: *serversNeverJoin, exp_samples: []}
