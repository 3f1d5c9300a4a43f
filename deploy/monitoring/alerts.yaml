# Prometheus rules for one cluster. For the Prometheus Operator, put `groups` under a PrometheusRule's spec.
groups:
  - name: joiner
    rules:
      - alert: JoinerNotLeading
        # Only a leader reports karpenter_cluster_state_synced, so the join leaves out standbys and Karpenter itself.
        expr: absent(joiner_shadow == 1 or (joiner_shadow == 0 and karpenter_cluster_state_synced == 1))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of Joiner is at work, so it buys no nodes.
          description: Joiner is down, cannot read the cluster, or stands by for Karpenter. Read its log, or run joiner doctor.
      - alert: JoinerPodsWithoutRoom
        expr: max(karpenter_scheduler_unschedulable_pods_count) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No pool can hold {{ $value }} pending pods.
          description: joiner explain says why.
      - alert: JoinerLaunchesFailing
        expr: sum by (nodepool, reason) (increase(joiner_launch_errors_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Launches for pool {{ $labels.nodepool }} keep failing with {{ $labels.reason }}.
          description: Run joiner doctor.
      - alert: JoinerNodesNotJoining
        # A counter is born at 1, which increase alone does not see.
        expr: |
          sum by (nodepool) (
            increase(karpenter_nodeclaims_disrupted_total{reason=~"registration_.*"}[30m]) > 0
            or (karpenter_nodeclaims_disrupted_total{reason=~"registration_.*"} unless karpenter_nodeclaims_disrupted_total offset 30m)
          )
        labels: {severity: warning}
        annotations:
          summary: Machines of pool {{ $labels.nodepool }} were given up because they did not join.
          description: The pool's events name the cause. Run joiner doctor.
      - alert: JoinerPoolNearLimit
        expr: karpenter_nodepools_usage / (karpenter_nodepools_limit > 0) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.nodepool }} has used {{ $value | humanizePercentage }} of its {{ $labels.resource_type }} limit.
          description: At the limit it buys no more nodes.
      - alert: JoinerDisruptionPaused
        expr: max by (nodepool) (joiner_nodepools_disruption_paused) == 1
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Pool {{ $labels.nodepool }} has not been able to remove or replace nodes for a day.
          description: After an adoption, run joiner adopt resume. Otherwise joiner explain names the cause.
      - alert: JoinerPlanRejected
        expr: increase(joiner_plans_rejected_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A plan failed its own check and was not applied.
          description: This is a bug in Joiner. The log has the details.
