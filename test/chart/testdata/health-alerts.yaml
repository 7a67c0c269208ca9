# promtool tests of the alerts on the provider itself.
rule_files: [../../../charts/hetzner-autoscaler/files/alerts.yaml]

tests:
  - name: a restart passes, and a long absence does not
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_build_info{instance="leader", pod="a"}', values: 1x9 stale _x5 1x9 stale}
    promql_expr_test:
      - eval_time: 15m
        expr: &down sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerDown", alertstate="firing"})
        exp_samples: []
      - {eval_time: 35m, expr: *down, exp_samples: []}
      - {eval_time: 45m, expr: *down, exp_samples: [{labels: '{severity="critical"}', value: 1}]}

  - name: an outage fires until a list succeeds
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_server_list_stale{instance="leader", pod="a"}', values: 0x5 1x19 0x9}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 0+60x25 30x9}
      - {series: 'hetzner_autoscaler_server_list_stale{instance="standby", pod="b"}', values: 0x35}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x35}
    promql_expr_test:
      - eval_time: 8m
        expr: &serverListStale sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerServerListStale", alertstate="firing"})
        exp_samples: []
      - {eval_time: 12m, expr: *serverListStale, exp_samples: [{labels: '{severity="critical"}', value: 1}]}
      - {eval_time: 27m, expr: *serverListStale, exp_samples: []}

  - name: a former leader that stays stale is overruled
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_server_list_stale{instance="leader", pod="a"}', values: 0x200}
      - {series: 'hetzner_autoscaler_server_list_stale{instance="standby", pod="b"}', values: 1x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - {eval_time: 60m, expr: *serverListStale, exp_samples: []}

  - name: an old list fires once no replica has a young one
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x59 30+60x60}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x120}
      - {series: 'hetzner_autoscaler_server_list_stale{instance="leader", pod="a"}', values: 0x120}
    promql_expr_test:
      - eval_time: 59m
        expr: &notCalled sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerNotCalled", alertstate="firing"})
        exp_samples: []
      - {eval_time: 100m, expr: *notCalled, exp_samples: [{labels: '{severity="critical"}', value: 1}]}

  - name: an outage is not blamed on the autoscaler
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 0+60x60}
      - {series: 'hetzner_autoscaler_server_list_stale{instance="leader", pod="a"}', values: 0x5 1x55}
    promql_expr_test:
      - {eval_time: 60m, expr: *notCalled, exp_samples: []}

  - name: a rejected file fires until it is corrected, whatever a former leader says
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_reload_failing{instance="leader", pod="a", file="config"}', values: 1x19 0x20}
      - {series: 'hetzner_autoscaler_reload_failing{instance="leader", pod="a", file="token"}', values: 0x40}
      - {series: 'hetzner_autoscaler_reload_failing{instance="standby", pod="b", file="config"}', values: 1x40}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - eval_time: 5m
        expr: &reloadFailing sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerReloadFailing", alertstate="firing"})
        exp_samples: []
      - {eval_time: 15m, expr: *reloadFailing, exp_samples: [{labels: '{file="config", severity="warning"}', value: 1}]}
      - {eval_time: 25m, expr: *reloadFailing, exp_samples: []}

  - name: a scarce budget fires until it recovers, whatever a standby saw at its start
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_request_budget_remaining{instance="leader", pod="a"}', values: 700x29 730x30}
      - {series: 'hetzner_autoscaler_request_budget_limit{instance="leader", pod="a"}', values: 3600x60}
      - {series: 'hetzner_autoscaler_request_budget_remaining{instance="standby", pod="b"}', values: 5x60}
      - {series: 'hetzner_autoscaler_request_budget_limit{instance="standby", pod="b"}', values: 3600x60}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - eval_time: 10m
        expr: &requestBudgetLow sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerRequestBudgetLow", alertstate="firing"})
        exp_samples: []
      - {eval_time: 20m, expr: *requestBudgetLow, exp_samples: [{labels: '{severity="warning"}', value: 1}]}
      - {eval_time: 55m, expr: *requestBudgetLow, exp_samples: []}

  - name: a full budget that a standby saw at its start hides nothing
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_request_budget_remaining{instance="leader", pod="a"}', values: 700x30}
      - {series: 'hetzner_autoscaler_request_budget_limit{instance="leader", pod="a"}', values: 3600x30}
      - {series: 'hetzner_autoscaler_request_budget_remaining{instance="standby", pod="b"}', values: 3590x30}
      - {series: 'hetzner_autoscaler_request_budget_limit{instance="standby", pod="b"}', values: 3600x30}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x200}
      - {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x200}
    promql_expr_test:
      - {eval_time: 20m, expr: *requestBudgetLow, exp_samples: [{labels: '{severity="warning"}', value: 1}]}
