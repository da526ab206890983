# kube-scheduler --config for a snugd on the same host or in the same pod, started as
#
#   snugd --config deploy/snugd.yaml
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
# A sample of a large cluster can miss the only node with the right links.
percentageOfNodesToScore: 100
profiles:
  - schedulerName: default-scheduler
    pluginConfig:
      # The same goes for the nodes on which it looks for victims.
      - name: DefaultPreemption
        args:
          minCandidateNodesPercentage: 100
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    bindVerb: bind
    # With a shortlist of one, only pods that state a soft preference are scored. At this weight
    # the preference wins, and snug's range still outweighs the in-tree score that spreads pods.
    weight: 1
    nodeCacheCapable: true
    # Long enough for snugd to settle a bind that the API server leaves unanswered.
    httpTimeout: 30s
    # If it were ignorable, the default binder would bind a pod that snugd had refused.
    ignorable: false
    # Pods without GPUs never wait on snugd.
    managedResources:
      - name: nvidia.com/gpu
      - name: amd.com/gpu
      - name: snug.scheduler/gpu-percent
