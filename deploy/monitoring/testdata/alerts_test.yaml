rule_files: [../alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a healthy leader and its standby
    interval: 5m
    input_series:
      - {series: 'joiner_shadow{pod="a"}', values: 0x300}
      - {series: 'joiner_shadow{pod="b"}', values: 0x300}
      - {series: 'karpenter_cluster_state_synced{pod="a"}', values: 1x300}
      - {series: 'karpenter_scheduler_unschedulable_pods_count{pod="a"}', values: 0x298 5x2}
      - {series: 'joiner_launch_errors_total{nodepool="p", reason="Quota"}', values: 3x300}
      - {series: 'karpenter_nodeclaims_disrupted_total{nodepool="p", reason="registration_timeout"}', values: 1x300}
      - {series: 'karpenter_nodeclaims_disrupted_total{nodepool="p", reason="empty"}', values: 1+1x300}
      - {series: 'karpenter_nodepools_usage{nodepool="p", resource_type="cpu"}', values: 80x300}
      - {series: 'karpenter_nodepools_limit{nodepool="p", resource_type="cpu"}', values: 100x300}
      - {series: 'karpenter_nodepools_usage{nodepool="closed", resource_type="cpu"}', values: 4x300}
      - {series: 'karpenter_nodepools_limit{nodepool="closed", resource_type="cpu"}', values: 0x300}
      - {series: 'joiner_nodepools_disruption_paused{nodepool="p"}', values: 0x200 1x100}
      - {series: joiner_plans_rejected_total, values: 0x300}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 25h, exp_samples: []}
  - name: a shadow
    interval: 5m
    input_series:
      - {series: 'joiner_shadow{pod="a"}', values: 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
  - name: everything wrong, with Karpenter in the lead
    interval: 5m
    input_series:
      - {series: 'joiner_shadow{pod="a"}', values: 0x300}
      - {series: 'karpenter_cluster_state_synced{pod="karpenter"}', values: 1x300}
      - {series: 'karpenter_scheduler_unschedulable_pods_count{pod="a"}', values: 5x300}
      - {series: 'joiner_launch_errors_total{nodepool="p", reason="Quota"}', values: 1+1x300}
      - {series: 'karpenter_nodeclaims_disrupted_total{nodepool="p", reason="registration_timeout"}', values: _x298 1x2}
      - {series: 'karpenter_nodepools_usage{nodepool="p", resource_type="cpu"}', values: 95x300}
      - {series: 'karpenter_nodepools_limit{nodepool="p", resource_type="cpu"}', values: 100x300}
      - {series: 'joiner_nodepools_disruption_paused{nodepool="p"}', values: 1x300}
      - {series: joiner_plans_rejected_total, values: 0x298 1x2}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="JoinerNotLeading"}', value: 1}
          - {labels: '{alertname="JoinerPodsWithoutRoom"}', value: 1}
          - {labels: '{alertname="JoinerLaunchesFailing"}', value: 1}
          - {labels: '{alertname="JoinerNodesNotJoining"}', value: 1}
          - {labels: '{alertname="JoinerPoolNearLimit"}', value: 1}
          - {labels: '{alertname="JoinerDisruptionPaused"}', value: 1}
          - {labels: '{alertname="JoinerPlanRejected"}', value: 1}
