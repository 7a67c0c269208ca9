# Alerts for the Hetzner provider, as a Prometheus rule file.
#
# A standby replica is never called, so its gauges stand still. A rule on a
# gauge therefore listens only to the replica with the youngest list of servers,
# and drops instance and pod so that a change of leader does not restart it.
#
# A rule on failures looks back 40 minutes, since cluster-autoscaler waits up to
# 30 before it tries a node group again.
groups:
  - name: hetzner-autoscaler
    rules:
      - alert: HetznerAutoscalerDown
        expr: absent(hetzner_autoscaler_build_info)
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: No Hetzner provider is running, or none is scraped.
          description: >-
            Read the provider's log: if it cannot start, it lists every mistake there.
            If it runs, look for its target in Prometheus.

      - alert: HetznerAutoscalerServerListStale
        # A former leader stays stale for up to 10 minutes, so a fresh list elsewhere overrules it.
        expr: |
          max without (instance, pod) (hetzner_autoscaler_server_list_stale) == 1
          unless min without (instance, pod) (hetzner_autoscaler_server_list_age_seconds) < 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Servers cannot be listed, so no pool scales.
          description: >-
            The provider's log has the API's answer. Check the token, the way to HCLOUD_ENDPOINT
            and Hetzner's status page. Scaling resumes by itself; a restart does not help.

      - alert: HetznerAutoscalerNotCalled
        expr: |
          min without (instance, pod) (hetzner_autoscaler_server_list_age_seconds) > 1800
          unless max without (instance, pod) (hetzner_autoscaler_server_list_stale) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: cluster-autoscaler has called no replica of the provider for half an hour.
          description: >-
            Read cluster-autoscaler's log for a crash or a missing permission,
            and see whether another deployment holds its Lease.

      - alert: HetznerAutoscalerGroupBlocked
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_group_blocked
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Node group {{ $labels.group }} cannot grow as it is configured.
          description: >-
            The provider's log names the setting, such as a retired server type or a missing image.
            Run "hetzner-autoscaler validate" to try a correction.

      - alert: HetznerAutoscalerPoolSoldOut
        # A pool that a fallback serves needs nobody's attention.
        expr: |
          sum without (instance, pod, cause) (increase(hetzner_autoscaler_failures_total{cause="out_of_stock"}[40m])) > 0
          unless sum without (instance, pod) (increase(hetzner_autoscaler_server_creation_seconds_count[40m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} gets no servers, because they are sold out.
          description: Add another server type or location to the pool's fallbacks. That needs no restart.

      - alert: HetznerAutoscalerLimitReached
        expr: |
          sum without (instance, pod) (
            increase(hetzner_autoscaler_failures_total{cause=~"quota_exceeded|placement_group_full|network_full|no_address|cost_limit"}[40m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} was refused servers: {{ $labels.cause }}."
          description: >-
            The provider's log names the limit. Ask Hetzner for more quota, add to placementGroups,
            give the pool another network or more Primary IPs, or raise maxMonthlyCost.

      - alert: HetznerAutoscalerOrdersFailing
        expr: |
          sum without (instance, pod) (
            increase(hetzner_autoscaler_failures_total{cause=~"invalid_config|access_denied|label_overwritten|timeout|api_error"}[40m])
          ) > 0
          unless ignoring (cause) sum without (instance, pod) (increase(hetzner_autoscaler_server_creation_seconds_count[40m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} gets no servers: {{ $labels.cause }}."
          description: >-
            Look for "Could not deliver servers" and "Refused a scale-up" in the provider's log.
            For access_denied, check that the token may write.

      - alert: HetznerAutoscalerServersNeverJoin
        # The window also covers the 15 minutes that each server gets to join.
        expr: sum without (instance, pod, cause) (increase(hetzner_autoscaler_failures_total{cause="never_joined"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: Servers of pool {{ $labels.pool }} start and are billed, but never join the cluster.
          description: >-
            Check the join token and address in the pool's cloudInit, that a server can reach the control plane,
            and that the cloud controller manager gives its Node a provider id.
            On the next server, read /var/log/cloud-init-output.log.

      - alert: HetznerAutoscalerPoolAtMax
        expr: |
          max without (instance, pod) (
            (hetzner_autoscaler_pool_running_size >= hetzner_autoscaler_pool_max_size) > 0
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          )
        for: 30m
        labels:
          severity: info
        annotations:
          summary: Pool {{ $labels.pool }} has reached its max.
          description: If pods are Pending, raise the pool's max. Silence this for a pool of fixed size.

      - alert: HetznerAutoscalerDeletesFailing
        # The wait is longer than the window, so that one failure passes unnoticed.
        expr: sum without (instance, pod) (increase(hetzner_autoscaler_delete_failures_total[20m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Servers of pool {{ $labels.pool }} cannot be deleted, and are still billed.
          description: The provider's log names them. Check their delete protection, and that the token may write.

      - alert: HetznerAutoscalerReloadFailing
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_reload_failing
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The changed {{ $labels.file }} file was rejected, and the last good one is in effect.
          description: >-
            Look for "Rejected a changed file" in the provider's log.
            Correct the file before the Pod restarts: the last good one is kept in memory only.

      - alert: HetznerAutoscalerRequestBudgetLow
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_request_budget_remaining / hetzner_autoscaler_request_budget_limit
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) < 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The project has {{ $value | humanizePercentage }} of its API requests left, so scaling is slowed.
          description: >-
            hcloud_api_requests_total shows the provider's share. The rest is spent by the project's
            other clients, such as the cloud controller manager, the CSI driver and Terraform.

      - alert: HetznerAutoscalerCostNearLimit
        expr: |
          max without (instance, pod) (
            sum without (pool, currency) (hetzner_autoscaler_monthly_cost) / hetzner_autoscaler_monthly_cost_limit
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) > 0.9
        for: 15m
        labels:
          severity: info
        annotations:
          summary: The pools cost {{ $value | humanizePercentage }} of maxMonthlyCost.
          description: >-
            A scale-up past the ceiling will be refused. Raise it, or run "hetzner-autoscaler status"
            to see what each pool costs.

      - alert: HetznerAutoscalerPoolCostNearLimit
        expr: |
          max without (instance, pod) (
            sum without (currency) (hetzner_autoscaler_monthly_cost) / hetzner_autoscaler_pool_monthly_cost_limit
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) > 0.9
        for: 15m
        labels:
          severity: info
        annotations:
          summary: Pool {{ $labels.pool }} costs {{ $value | humanizePercentage }} of its own maxMonthlyCost.
          description: >-
            A scale-up past the ceiling will be refused. Raise it, or run "hetzner-autoscaler status"
            to see what the pool costs.

      - alert: HetznerAutoscalerFallbacksCostExtra
        # A fallback that costs no more, or is gone within a day, is doing its job.
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_fallback_extra_monthly_cost
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) > 0
        for: 1d
        labels:
          severity: info
        annotations:
          summary: Fallbacks have made pool {{ $labels.pool }} more expensive for a day, now by {{ $value | printf "%.2f" }} {{ $labels.currency }} a month.
          description: >-
            With "fallback" in the pool's replace.when, they are replaced once an earlier choice is in stock.
            If it is there already, that choice is still sold out, or the old nodes cannot be drained.

      - alert: HetznerAutoscalerUnknownPoolServers
        # Servers are counted hourly, so this waits for a second count.
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_unknown_pool_servers
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) > 0
        for: 90m
        labels:
          severity: info
        annotations:
          summary: "Servers in pools that are not configured, which nothing will scale down: {{ $value }}."
          description: >-
            The status command names them. Configure the pool again, or drain and delete them.
            If they are another cluster's, give them its label hcloud/cluster.

      - alert: HetznerAutoscalerMembersDown
        # A reboot passes unnoticed. A repair does not: its dead server stays until the autoscaler removes it.
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_unhealthy_members{problem=~"off|not_ready|never_joined"}
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Servers of pool {{ $labels.pool }} are billed but run no pods: {{ $value }} {{ $labels.problem }}."
          description: >-
            "hetzner-autoscaler status" names them. With "unhealthy" in the pool's replace.when, they are replaced.
            To replace one by hand, annotate its Node with hcloud/replace=true.

      - alert: HetznerAutoscalerNodesUnlikeTheirPool
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_unhealthy_members{problem=~"missing_label|missing_taint"}
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Nodes of pool {{ $labels.pool }} lack what its config promises: {{ $labels.problem }}."
          description: >-
            Servers may be bought for pods that cannot run on them. "hetzner-autoscaler status" names the label or taint.
            Have the kubelet set it, in the pool's cloudInit.

      - alert: HetznerAutoscalerClusterViewStale
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_cluster_view_stale
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The provider cannot see the cluster, so no node is removed, replaced or repaired.
          description: >-
            Pools still grow. "hetzner-autoscaler status" gives the cause, such as a missing right
            or an API server that cannot be reached.

      - alert: HetznerAutoscalerImageFailed
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_failed_image
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} buys {{ $labels.earlier_image }}, because servers of {{ $labels.image }} never became Ready.
          description: >-
            Publish a corrected snapshot, and keep the earlier one until then.
            A scale-up tries the failed image again on one server, at growing intervals.

      - alert: HetznerAutoscalerRepeatedRepairs
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_repairs_in_a_row
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) >= 3
        labels:
          severity: warning
        annotations:
          summary: Nodes of pool {{ $labels.pool }} keep dying soon after their repair, so repairs are slowed down.
          description: >-
            "hetzner-autoscaler status" names the workloads that were on each dead node.
            Look for one that was on all of them, and limit its memory or processes.

      - alert: HetznerAutoscalerReplacingStopped
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_replacing_stopped
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} replaces no more servers, because a new one never became Ready.
          description: >-
            The pool's image or cloudInit is probably broken.
            Replacing resumes when you correct either one, or when another server made from them works.

      - alert: HetznerAutoscalerReplacementsFailing
        # Twice in a day, and none that worked. A try that gets no server, "unavailable", is routine.
        expr: |
          sum without (instance, pod) (increase(hetzner_autoscaler_replacements_total{outcome=~"failed|not_drained"}[1d])) > 1.5
          unless ignoring (outcome) sum without (instance, pod) (increase(hetzner_autoscaler_replacements_total{outcome="replaced"}[1d])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Replacements in pool {{ $labels.pool }} keep ending as {{ $labels.outcome }}."
          description: >-
            For not_drained, look for a disruption budget, a pod that is not safe to evict, or one that fits nowhere else.
            For failed, look for "Could not get a replacement" in the provider's log. Each try can cost a paid hour.

      - alert: HetznerAutoscalerServersDrifted
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_drifted_servers
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) > 0
        for: 3d
        labels:
          severity: info
        annotations:
          summary: "Pool {{ $labels.pool }} has had servers that differ from its config for three days: {{ $labels.reason }}."
          description: >-
            "hetzner-autoscaler status" lists them. The pool's replace can correct the image, user data, type, location and addresses,
            and firewallSync the firewalls. For the rest, annotate each Node with hcloud/replace=true.

      - alert: HetznerAutoscalerNodesHeld
        # Holds for the paid hour and for a replacement end by themselves.
        expr: |
          max without (instance, pod) (
            hetzner_autoscaler_held_nodes{reason="options"}
            and on (instance) bottomk without (instance, pod) (1, hetzner_autoscaler_server_list_age_seconds)
          ) > 0
        for: 3h
        labels:
          severity: info
        annotations:
          summary: Nodes of pool {{ $labels.pool }} have been kept from scale-down for three hours.
          description: >-
            A pool's own scaleDown settings cannot apply while it has a Node younger than 15 minutes, and it keeps getting new ones.
            Meanwhile its nodes are held, as those settings keep nodes longer than cluster-autoscaler's flags.
            Set the flags to match, or remove the pool's settings.
