# promtool tests of the alerts on money.
rule_files: [../../../charts/hetzner-autoscaler/files/alerts.yaml]

tests:
  - name: repeated failures fire, and a single one does not
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_delete_failures_total{instance="leader", pod="a", pool="web"}', values: 0x4 1x9 2x9 3x9 4x40}
      - {series: 'hetzner_autoscaler_delete_failures_total{instance="leader", pod="a", pool="db"}', values: 0x4 1x70}
    promql_expr_test:
      - eval_time: 22m
        expr: &deletesFailing sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerDeletesFailing", alertstate="firing"})
        exp_samples: []
      - {eval_time: 40m, expr: *deletesFailing, exp_samples: [{labels: '{pool="web", severity="warning"}', value: 1}]}
      - {eval_time: 60m, expr: *deletesFailing, exp_samples: []}

  - name: the pools count together, and a standby does not count
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_monthly_cost{instance="leader", pod="a", pool="web", currency="EUR"}', values: 50x29 40x30}
      - {series: 'hetzner_autoscaler_monthly_cost{instance="leader", pod="a", pool="db", currency="EUR"}', values: 45x60}
      - {series: 'hetzner_autoscaler_monthly_cost_limit{instance="leader", pod="a"}', values: 100x60}
      - {series: 'hetzner_autoscaler_monthly_cost{instance="standby", pod="b", pool="web", currency="EUR"}', values: 99x60}
      - {series: 'hetzner_autoscaler_monthly_cost_limit{instance="standby", pod="b"}', values: 100x60}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - eval_time: 10m
        expr: &costNearLimit sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerCostNearLimit", alertstate="firing"})
        exp_samples: []
      - {eval_time: 20m, expr: *costNearLimit, exp_samples: [{labels: '{severity="info"}', value: 1}]}
      - {eval_time: 55m, expr: *costNearLimit, exp_samples: []}

  - name: without a ceiling no cost fires
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_monthly_cost{instance="leader", pod="a", pool="web", currency="EUR"}', values: 5000x30}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
    promql_expr_test:
      - {eval_time: 30m, expr: *costNearLimit, exp_samples: []}

  - name: servers that a second count finds fire until they are gone
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_unknown_pool_servers{instance="leader", pod="a"}', values: 2x119 0x20}
      - {series: 'hetzner_autoscaler_unknown_pool_servers{instance="standby", pod="b"}', values: 2x140}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - eval_time: 65m
        expr: &unknownPoolServers sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerUnknownPoolServers", alertstate="firing"})
        exp_samples: []
      - {eval_time: 95m, expr: *unknownPoolServers, exp_samples: [{labels: '{severity="info"}', value: 1}]}
      - {eval_time: 125m, expr: *unknownPoolServers, exp_samples: []}

  - name: a pool's own ceiling fires for that pool alone
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_monthly_cost{instance="leader", pod="a", pool="web", currency="EUR"}', values: 46x29 40x30}
      - {series: 'hetzner_autoscaler_pool_monthly_cost_limit{instance="leader", pod="a", pool="web"}', values: 50x60}
      - {series: 'hetzner_autoscaler_monthly_cost{instance="leader", pod="a", pool="db", currency="EUR"}', values: 500x60}
      - {series: 'hetzner_autoscaler_monthly_cost{instance="standby", pod="b", pool="web", currency="EUR"}', values: 46x60}
      - {series: 'hetzner_autoscaler_pool_monthly_cost_limit{instance="standby", pod="b", pool="web"}', values: 50x60}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - eval_time: 10m
        expr: &poolCostNearLimit sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerPoolCostNearLimit", alertstate="firing"})
        exp_samples: []
      - {eval_time: 20m, expr: *poolCostNearLimit, exp_samples: [{labels: '{pool="web", severity="info"}', value: 1}]}
      - {eval_time: 35m, expr: *poolCostNearLimit, exp_samples: []}
