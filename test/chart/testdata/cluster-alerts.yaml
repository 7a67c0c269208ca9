# promtool tests of the alerts on what the provider sees of the cluster.
rule_files: [../../../charts/hetzner-autoscaler/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: members that are off, NotReady or never joined fire until they are gone, and a reboot never
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="web", problem="off"}', values: 1x29 0x10}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="db", problem="not_ready"}', values: 2x29 0x10}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="db", problem="never_joined"}', values: 1x29 0x10}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="ci", problem="not_ready"}', values: 0x14 1x7 0x17}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="ci", problem="missing_label"}', values: 1x40}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="standby", pod="b", pool="web", problem="off"}', values: 1x40}
      - &leader {series: 'hetzner_autoscaler_server_list_age_seconds{instance="leader", pod="a"}', values: 30x40}
      - &standby {series: 'hetzner_autoscaler_server_list_age_seconds{instance="standby", pod="b"}', values: 600+60x40}
    promql_expr_test:
      - eval_time: 14m
        expr: &membersDown sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerMembersDown", alertstate="firing"})
        exp_samples: []
      - eval_time: 20m
        expr: *membersDown
        exp_samples:
          - {labels: '{pool="web", problem="off", severity="warning"}', value: 1}
          - {labels: '{pool="db", problem="not_ready", severity="warning"}', value: 1}
          - {labels: '{pool="db", problem="never_joined", severity="warning"}', value: 1}
      - {eval_time: 35m, expr: *membersDown, exp_samples: []}

  - name: a missing label or taint fires, but not one that an agent soon adds
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="web", problem="missing_label"}', values: 4x19 0x20}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="db", problem="missing_taint"}', values: 1x19 0x20}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="ci", problem="missing_label"}', values: 0x7 1x3 0x28}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="leader", pod="a", pool="ci", problem="off"}', values: 1x40}
      - {series: 'hetzner_autoscaler_unhealthy_members{instance="standby", pod="b", pool="web", problem="missing_label"}', values: 4x40}
      - *leader
      - *standby
    promql_expr_test:
      - eval_time: 10m
        expr: &unlike sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerNodesUnlikeTheirPool", alertstate="firing"})
        exp_samples:
          - {labels: '{pool="web", problem="missing_label", severity="warning"}', value: 1}
          - {labels: '{pool="db", problem="missing_taint", severity="warning"}', value: 1}
      - {eval_time: 25m, expr: *unlike, exp_samples: []}

  - name: a stale view fires until it is current, and a restart of the API server never
    interval: 1m
    input_series:
      - {series: 'hetzner_autoscaler_cluster_view_stale{instance="leader", pod="a"}', values: 1x4 0x4 1x19 0x10}
      - {series: 'hetzner_autoscaler_cluster_view_stale{instance="standby", pod="b"}', values: 1x40}
      - *leader
      - *standby
    promql_expr_test:
      - eval_time: 15m
        expr: &viewStale sum without (alertname, alertstate) (ALERTS{alertname="HetznerAutoscalerClusterViewStale", alertstate="firing"})
        exp_samples: []
      - {eval_time: 25m, expr: *viewStale, exp_samples: [{labels: '{severity="warning"}', value: 1}]}
      - {eval_time: 35m, expr: *viewStale, exp_samples: []}
