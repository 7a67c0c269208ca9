# promtool tests of the alerts on running nodes. These span days, so an hour is 12 samples.
rule_files: [../../../charts/hetzner-autoscaler/files/alerts.yaml]
evaluation_interval: 5m

tests:
  - name: more expensive fallbacks fire after a day, and those of the same price never
    interval: 5m
    input_series:
      - {series: 'hetzner_autoscaler_fallback_extra_monthly_cost{instance="leader", pod="a", pool="web", currency="EUR"}', values: 53.5x311 0x24}
      - {series: 'hetzner_autoscaler_fallback_extra_monthly_cost{instance="leader", pod="a", pool="db", currency="EUR"}', values: 0x336}
      - {series: 'hetzner_autoscaler_fallback_servers{instance="leader", pod="a", pool="db"}', values: 4x336}
      - {series: 'hetzner_autoscaler_fallback_extra_monthly_cost{instance="standby", pod="b", pool="web", currency="EUR"}', values: 53.5x336}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x336}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+300x336}
    promql_expr_test:
      - eval_time: 23h
        expr: &fallbacksCostExtra sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerFallbacksCostExtra", alertstate="firing"})
        exp_samples: []
      - {eval_time: 25h, expr: *fallbacksCostExtra, exp_samples: [{labels: '{pool="web", currency="EUR", severity="info"}', value: 1}]}
      - {eval_time: 27h, expr: *fallbacksCostExtra, exp_samples: []}

  - name: drift fires after three days, and not if it was mended in between
    interval: 5m
    input_series:
      - {series: 'hetzner_autoscaler_drifted_servers{instance="leader", pod="a", pool="web", reason="image"}', values: 3x887 0x24}
      - {series: 'hetzner_autoscaler_drifted_servers{instance="leader", pod="a", pool="db", reason="image"}', values: 3x400 0x10 3x500}
      - {series: 'hetzner_autoscaler_drifted_servers{instance="standby", pod="b", pool="db", reason="image"}', values: 3x912}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x912}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+300x912}
    promql_expr_test:
      - eval_time: 71h
        expr: &serversDrifted sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerServersDrifted", alertstate="firing"})
        exp_samples: []
      - {eval_time: 73h, expr: *serversDrifted, exp_samples: [{labels: '{pool="web", reason="image", severity="info"}', value: 1}]}
      - {eval_time: 75h, expr: *serversDrifted, exp_samples: []}

  - name: a failed image fires with both images until the pool no longer avoids it
    interval: 5m
    input_series:
      - {series: 'hetzner_autoscaler_failed_image{instance="leader", pod="a", pool="web"}', values: 0x1 stale _x9 0x12}
      - {series: 'hetzner_autoscaler_failed_image{instance="leader", pod="a", pool="web", image="new", earlier_image="old"}', values: _x2 1x9 stale}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x24}
    promql_expr_test:
      - eval_time: 5m
        expr: &imageFailed sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerImageFailed", alertstate="firing"})
        exp_samples: []
      - {eval_time: 30m, expr: *imageFailed, exp_samples: [{labels: '{pool="web", image="new", earlier_image="old", severity="warning"}', value: 1}]}
      - {eval_time: 70m, expr: *imageFailed, exp_samples: []}

  - name: repairs fire from the third in a row, whatever a standby says
    interval: 5m
    input_series:
      - {series: 'hetzner_autoscaler_repairs_in_a_row{instance="leader", pod="a", pool="web"}', values: 2x3 3x5 0x12}
      - {series: 'hetzner_autoscaler_repairs_in_a_row{instance="standby", pod="b", pool="web"}', values: 5x24}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x24}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+300x24}
    promql_expr_test:
      - eval_time: 10m
        expr: &repeatedRepairs sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerRepeatedRepairs", alertstate="firing"})
        exp_samples: []
      - {eval_time: 30m, expr: *repeatedRepairs, exp_samples: [{labels: '{pool="web", severity="warning"}', value: 1}]}
      - {eval_time: 70m, expr: *repeatedRepairs, exp_samples: []}

  - name: a pool that stopped replacing fires until it resumes, whatever a standby says
    interval: 5m
    input_series:
      - {series: 'hetzner_autoscaler_replacing_stopped{instance="leader", pod="a", pool="web"}', values: 0x1 1x9 0x12}
      - {series: 'hetzner_autoscaler_replacing_stopped{instance="standby", pod="b", pool="web"}', values: 1x24}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x24}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+300x24}
    promql_expr_test:
      - eval_time: 5m
        expr: &replacingStopped sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerReplacingStopped", alertstate="firing"})
        exp_samples: []
      - {eval_time: 30m, expr: *replacingStopped, exp_samples: [{labels: '{pool="web", severity="warning"}', value: 1}]}
      - {eval_time: 70m, expr: *replacingStopped, exp_samples: []}

  - name: repeated failures fire across a change of leader, and neither one alone, a sold-out type, nor a pool that makes progress
    interval: 5m
    input_series:
      - {series: 'hetzner_autoscaler_replacements_total{instance="leader", pod="a", pool="web", outcome="not_drained"}', values: 0x7 1x360}
      - {series: 'hetzner_autoscaler_replacements_total{instance="standby", pod="b", pool="web", outcome="not_drained"}', values: 0x39 1x330}
      - {series: 'hetzner_autoscaler_replacements_total{instance="leader", pod="a", pool="db", outcome="failed"}', values: 0x7 1x3 2x360}
      - {series: 'hetzner_autoscaler_replacements_total{instance="leader", pod="a", pool="once", outcome="failed"}', values: 0x7 1x360}
      - {series: 'hetzner_autoscaler_replacements_total{instance="leader", pod="a", pool="soldout", outcome="unavailable"}', values: 0+1x360}
      - {series: 'hetzner_autoscaler_replacements_total{instance="leader", pod="a", pool="busy", outcome="failed"}', values: 0x7 1x3 2x360}
      - {series: 'hetzner_autoscaler_replacements_total{instance="leader", pod="a", pool="busy", outcome="replaced"}', values: 0x9 1x5 2x360}
    promql_expr_test:
      - eval_time: 50m
        expr: &replacementsFailing sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerReplacementsFailing", alertstate="firing"})
        exp_samples: []
      - {eval_time: 4h, expr: *replacementsFailing, exp_samples: [{labels: '{pool="web", outcome="not_drained", severity="warning"}', value: 1}, {labels: '{pool="db", outcome="failed", severity="warning"}', value: 1}]}
      - {eval_time: 29h, expr: *replacementsFailing, exp_samples: []}

  - name: nodes that wait for their options fire, and those in their paid hour never
    interval: 5m
    input_series:
      - {series: 'hetzner_autoscaler_held_nodes{instance="leader", pod="a", pool="web", reason="options"}', values: 4x47 0x12}
      - {series: 'hetzner_autoscaler_held_nodes{instance="leader", pod="a", pool="ci", reason="paid_hour"}', values: 9x60}
      - {series: 'hetzner_autoscaler_held_nodes{instance="standby", pod="b", pool="web", reason="options"}', values: 4x60}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x60}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+300x60}
    promql_expr_test:
      - eval_time: 2h
        expr: &nodesHeld sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerNodesHeld", alertstate="firing"})
        exp_samples: []
      - {eval_time: 3h30m, expr: *nodesHeld, exp_samples: [{labels: '{pool="web", reason="options", severity="info"}', value: 1}]}
      - {eval_time: 4h30m, expr: *nodesHeld, exp_samples: []}
