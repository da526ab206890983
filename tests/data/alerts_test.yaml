# promtool test rules. Each alert has a case that fires and a near miss that does not.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: every replica goes away
    interval: 1m
    input_series:
      - {series: 'snug_ready{instance="a"}', values: 1x5 stale}
      - {series: 'snug_ready{instance="b"}', values: 1x20 stale}
    alert_rule_test:
      - {alertname: SnugAbsent, eval_time: 25m}
      - alertname: SnugAbsent
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No snugd answers a scrape, so GPU pods are probably not being scheduled.

  - name: the scheduler loses one replica, then the other
    interval: 1m
    input_series:
      - {series: 'kube_deployment_status_replicas_available{deployment="blue-snug-scheduler"}', values: 2 1x8 0x10}
      - {series: 'kube_deployment_status_replicas_available{deployment="web"}', values: 0x20}
    alert_rule_test:
      - {alertname: SnugSchedulerDown, eval_time: 14m}
      - alertname: SnugSchedulerDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, deployment: blue-snug-scheduler}
            exp_annotations:
              summary: No replica of blue-snug-scheduler is available, so its pods stay pending.

  - name: a failover, then no leader, while another installation has one
    interval: 1m
    input_series:
      - {series: 'snug_leader{namespace="x", instance="a"}', values: 1 1 0 0 0 0 0 0}
      - {series: 'snug_leader{namespace="x", instance="b"}', values: 0 0 0 1 1 0 0 0}
      - {series: 'snug_leader{namespace="y", instance="c"}', values: 1x7}
    alert_rule_test:
      - {alertname: SnugNoLeader, eval_time: 2m}
      - {alertname: SnugNoLeader, eval_time: 3m}
      - alertname: SnugNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: x}
            exp_annotations: {summary: "No snugd binds, so GPU pods stay pending."}

  - name: a rollout, then flapping
    interval: 1m
    input_series:
      - {series: 'snug_takeovers_total{instance="a"}', values: 0 1x39 2+1x3 5x9}
      - {series: 'snug_takeovers_total{instance="b"}', values: 0 0 1x38 2+1x3 5x9}
    alert_rule_test:
      - {alertname: SnugLeaderFlapping, eval_time: 20m}
      - alertname: SnugLeaderFlapping
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "snugd's leader keeps changing, and binds pause each time."}

  - name: one replica never reads the cluster, and the other loses a watch
    interval: 1m
    input_series:
      - {series: 'snug_ready{instance="a"}', values: 0x20}
      - {series: 'snug_ready{instance="b"}', values: 0 0 1x18}
      - {series: 'snug_cache_age_seconds{instance="a", kind="Pod"}', values: 0+60x20}
      - {series: 'snug_cache_age_seconds{instance="b", kind="Pod"}', values: 2x9 62+60x10}
      - {series: 'snug_cache_age_seconds{instance="b", kind="Node"}', values: 2x20}
    alert_rule_test:
      - {alertname: SnugReplicaNotReady, eval_time: 9m}
      - alertname: SnugReplicaNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: snugd at a has not finished reading the cluster.}
      - {alertname: SnugCacheStale, eval_time: 11m}
      - alertname: SnugCacheStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, kind: Pod}
            exp_annotations: {summary: snugd at b has lost its watch of Pods.}

  - name: refused binds are answers, and failed ones are not
    interval: 1m
    input_series:
      - {series: 'snug_binds_total{result="bound"}', values: 0+20x90}
      - {series: 'snug_binds_total{result="refused"}', values: 0+10x90}
      - {series: 'snug_binds_total{result="failed"}', values: 0+1x39 50+10x50}
    alert_rule_test:
      - {alertname: SnugBindsFailing, eval_time: 39m}
      - alertname: SnugBindsFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 25% of snugd's binds fail.}

  - name: a person's bad questions page nobody
    interval: 1m
    input_series:
      - {series: 'snug_call_errors_total{verb="explain"}', values: 0+10x30}
      - {series: 'snug_call_errors_total{verb="filter"}', values: 0+1x30}
      - {series: 'snug_call_errors_total{verb="bind"}', values: 0+5x30}
      - {series: 'snug_call_duration_seconds_count{verb="explain"}', values: 0+10x30}
      - {series: 'snug_call_duration_seconds_count{verb="filter"}', values: 0+100x30}
      - {series: 'snug_call_duration_seconds_count{verb="bind"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: SnugCallsFailing, eval_time: 14m}
      - alertname: SnugCallsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, verb: bind}
            exp_annotations: {summary: 50% of bind calls to snugd get an error.}

  - name: filters slow down, and slow plans do not count
    interval: 1m
    input_series:
      - {series: 'snug_call_duration_seconds_bucket{verb="filter", le="0.1"}', values: 0+100x29 3000+95x40}
      - {series: 'snug_call_duration_seconds_bucket{verb="filter", le="0.25"}', values: 0+100x70}
      - {series: 'snug_call_duration_seconds_bucket{verb="filter", le="+Inf"}', values: 0+100x70}
      - {series: 'snug_call_duration_seconds_bucket{verb="plan", le="0.1"}', values: 0x70}
      - {series: 'snug_call_duration_seconds_bucket{verb="plan", le="0.25"}', values: 0+50x70}
      - {series: 'snug_call_duration_seconds_bucket{verb="plan", le="+Inf"}', values: 0+50x70}
    alert_rule_test:
      - {alertname: SnugFilterSlow, eval_time: 30m}
      - alertname: SnugFilterSlow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: One filter call in a hundred takes snugd over 100 ms.}

  - name: a pod waits for want of GPUs, then beside idle ones, while others come and go
    interval: 1m
    input_series:
      - {series: 'snug_waiting_longest_seconds{instance="a", state="TooFewGpus"}', values: 3600+60x29 0x20}
      - {series: 'snug_waiting_longest_seconds{instance="a", state="Fragmented"}', values: 0x29 5400+60x20}
      - {series: 'snug_waiting_longest_seconds{instance="b", state="Fragmented"}', values: 0x29 5405+60x20}
      - {series: 'snug_waiting_longest_seconds{instance="a", state="Fits"}', values: 2x50}
    alert_rule_test:
      - {alertname: SnugPodsWaitBesideIdleGpus, eval_time: 39m}
      - alertname: SnugPodsWaitBesideIdleGpus
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, state: Fragmented}
            exp_annotations: {summary: A GPU pod has waited 1h 40m 0s although enough GPUs are idle (Fragmented).}

  - name: stranded GPUs matter once pods wait, and two replicas do not double them
    interval: 1m
    input_series:
      - {series: 'snug_gpus_stranded{instance="a", reason="Cpu"}', values: 8x140}
      - {series: 'snug_gpus_stranded{instance="a", reason="TooFew"}', values: 4x140}
      - {series: 'snug_gpus_stranded{instance="b", reason="Cpu"}', values: 12x140}
      - {series: 'snug_gpus_allocatable{instance="a"}', values: 100x140}
      - {series: 'snug_gpus_allocatable{instance="b"}', values: 100x140}
      - {series: 'snug_gpu_pods_pending{instance="a"}', values: 0x70 3x69}
      - {series: 'snug_gpu_pods_pending{instance="b"}', values: 0x70 3x69}
    alert_rule_test:
      - {alertname: SnugGpusStranded, eval_time: 70m}
      - alertname: SnugGpusStranded
        eval_time: 135m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 12% of the GPUs are stranded while GPU pods wait.}

  - name: one large gang preempts
    interval: 1m
    input_series:
      - {series: snug_evictions_total, values: 0x9 500x50}
      - {series: snug_eviction_attempts_total, values: 0x9 1x50}
    alert_rule_test:
      - {alertname: SnugEvictingOften, eval_time: 30m}

  - name: evictions and missed demands
    interval: 1m
    input_series:
      - {series: snug_evictions_total, values: 0x9 20x50 21+1x39}
      - {series: snug_eviction_attempts_total, values: 0x9 20x50 21+1x39}
      - {series: snug_demands_missed_total, values: 2x70 3x29}
    alert_rule_test:
      - {alertname: SnugEvictingOften, eval_time: 60m}
      - alertname: SnugEvictingOften
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: snugd has evicted over 30 pods in an hour to free GPUs.}
      - {alertname: SnugDemandsMissed, eval_time: 70m}
      - alertname: SnugDemandsMissed
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A kubelet gave a pod GPUs that miss its link demand.}

  - name: a gang that lacks a member for eight minutes, beside a follower
    interval: 1m
    input_series:
      - {series: 'snug_gang_partial_seconds{instance="a"}', values: 0+60x8 0x5}
      - {series: 'snug_gang_partial_seconds{instance="b"}', values: 0x14}
    alert_rule_test:
      - {alertname: SnugGangPartlyBound, eval_time: 5m}
      - alertname: SnugGangPartlyBound
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A gang has been partly bound for over five minutes, and its GPUs may be idle.
      - {alertname: SnugGangPartlyBound, eval_time: 10m}

  - name: a certificate with a week and an hour left
    interval: 1m
    input_series:
      - {series: 'snug_certificate_expiry_timestamp_seconds{instance="a"}', values: 608400x130}
    alert_rule_test:
      - {alertname: SnugCertificateExpiring, eval_time: 119m}
      - alertname: SnugCertificateExpiring
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The certificate of snugd at a has less than a week left.}

  - name: the webhook's first failure, and a later one
    interval: 1m
    input_series:
      - {series: 'apiserver_admission_webhook_fail_open_count{name="other"}', values: 0+1x70}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="route.snug.scheduler"}', values: _x20 1x39 2x10}
    alert_rule_test:
      - {alertname: SnugWebhookFailingOpen, eval_time: 15m}
      - alertname: SnugWebhookFailingOpen
        eval_time: 25m
        exp_alerts: &failing_open
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The API server could not call snug's webhook, so GPU pods may have gone to the default scheduler.
      - {alertname: SnugWebhookFailingOpen, eval_time: 50m}
      - {alertname: SnugWebhookFailingOpen, eval_time: 65m, exp_alerts: *failing_open}
