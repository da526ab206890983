# Pods, and the end of the path `at` which each is refused, if it is. A unit test runs them through
# snug, and an end-to-end test through a real API server. Both fill in a name and a container.
pods:
# Metadata
- name: plain
- name: capital in a name
  metadata: {name: Web}
  at: metadata.name
- name: generated name
  metadata: {name: "", generateName: web-}
- name: space in a label
  metadata: {labels: {app: my app}}
  at: "metadata.labels[app]"
- name: empty label
  metadata: {labels: {example.com/A_b: ""}}
- name: two slashes
  metadata: {labels: {a/b/c: d}}
  at: "metadata.labels[a/b/c]"
- name: empty prefix
  metadata: {labels: {/b: d}}
  at: "metadata.labels[/b]"
- name: capital in an annotation's prefix
  metadata: {annotations: {Example.com/a: any text}}
- name: misspelt demand
  metadata: {annotations: {snug.scheduler/require: nvlnk}}

# Containers
- name: no containers
  spec: {containers: []}
  at: spec.containers
- name: empty container name
  spec: {containers: [{name: ""}]}
  at: "spec.containers[0].name"
- name: repeated container name
  spec: {containers: [{name: a}], initContainers: [{name: a}]}
  at: "spec.initContainers[0].name"
- name: lower-case sidecar
  spec: {initContainers: [{name: a, restartPolicy: always}]}
  refusedSince: 35 # Kubernetes 1.35
- name: port 0
  spec: {containers: [{name: main, ports: [{hostPort: 80}]}]}
  at: "spec.containers[0].ports[0].containerPort"
- name: port 65536
  spec: {containers: [{name: main, ports: [{containerPort: 65535, hostPort: 65536}]}]}
  at: "spec.containers[0].ports[0].hostPort"
- name: protocol
  spec: {containers: [{name: main, ports: [{containerPort: 80, protocol: tcp}]}]}
  at: "spec.containers[0].ports[0].protocol"
- name: host port twice
  spec: {containers: [{name: main, ports: [{containerPort: 1, hostPort: 80}, {containerPort: 2, hostPort: 80}]}]}
  at: "spec.containers[0].ports[1].hostPort"
- name: host port on two protocols
  spec: {containers: [{name: main, ports: [{containerPort: 1, hostPort: 80}, {containerPort: 1, hostPort: 80, protocol: UDP}]}]}
- name: host port in an init container too
  spec: {containers: [{name: main, ports: [{containerPort: 1, hostPort: 80}]}], initContainers: [{name: a, ports: [{containerPort: 1, hostPort: 80}]}]}
- name: host network remaps
  spec: {containers: [{name: main, ports: [{containerPort: 1, hostPort: 80}]}], hostNetwork: true}
  at: "spec.containers[0].ports[0].hostPort"

# Resources
- name: GPU limit alone
  spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}
- name: GPU in two spellings
  spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}, requests: {nvidia.com/gpu: 1000m}}}]}
- name: GPU request alone
  spec: {containers: [{name: main, resources: {requests: {nvidia.com/gpu: 1}}}]}
  at: "spec.containers[0].resources.requests[nvidia.com/gpu]"
- name: GPU request below limit
  spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 2}, requests: {nvidia.com/gpu: 1}}}]}
  at: "spec.containers[0].resources.requests[nvidia.com/gpu]"
- name: half a GPU
  spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 0.5}}}]}
  at: "spec.containers[0].resources.limits[nvidia.com/gpu]"
- name: negative
  spec: {containers: [{name: main, resources: {requests: {cpu: -1}}}]}
  at: "spec.containers[0].resources.requests[cpu]"
- name: request above limit
  spec: {containers: [{name: main, resources: {limits: {memory: 1G}, requests: {memory: 1Gi}}}]}
  at: "spec.containers[0].resources.requests[memory]"
- name: unprefixed
  spec: {containers: [{name: main, resources: {limits: {gpu: 1}}}]}
  at: "spec.containers[0].resources.limits[gpu]"
- name: quota's prefix
  spec: {containers: [{name: main, resources: {limits: {requests.nvidia.com/gpu: 1}}}]}
  at: "spec.containers[0].resources.limits[requests.nvidia.com/gpu]"
- name: Kubernetes' own domain
  spec: {containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: 0.5}}}]}
- name: huge pages
  spec: {containers: [{name: main, resources: {limits: {hugepages-2Mi: 4Mi, cpu: 1}}}]}
- name: huge pages alone
  spec: {containers: [{name: main, resources: {limits: {hugepages-2Mi: 4Mi}}}]}
  at: "spec.containers[0].resources"
- name: half a page
  spec: {containers: [{name: main, resources: {limits: {hugepages-2Mi: 3Mi, cpu: 1}}}]}
  at: "spec.containers[0].resources.limits[hugepages-2Mi]"
- name: pod-level
  spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}], resources: {limits: {cpu: 1, memory: 1Gi}}}
- name: pod-level GPU
  spec: {resources: {limits: {nvidia.com/gpu: 1}}}
  at: "spec.resources.limits[nvidia.com/gpu]"
- name: pod-level request too low
  spec: {containers: [{name: main, resources: {requests: {cpu: 2}}}], resources: {requests: {cpu: 1}}}
  at: "spec.resources.requests[cpu]"
- name: pod-level limit too low
  spec: {containers: [{name: main, resources: {requests: {cpu: 1}, limits: {cpu: 3}}}], resources: {limits: {cpu: 2}}}
  at: "spec.resources.limits[cpu]"
- name: pod-level takes huge pages
  spec: {containers: [{name: main, resources: {limits: {hugepages-2Mi: 4Mi, cpu: 1}}}], resources: {requests: {cpu: 1}}}

# LimitRange
- name: defaults
  metadata: {namespace: bounded}
- name: on the bounds
  metadata: {namespace: bounded}
  spec: {containers: [{name: main, resources: {requests: {cpu: 1}, limits: {cpu: 4}}}]}
- name: below the minimum
  metadata: {namespace: bounded}
  spec: {containers: [{name: main, resources: {limits: {cpu: 99m}}}]}
  at: "spec.containers[0].resources.limits[cpu]"
- name: above the maximum
  metadata: {namespace: bounded}
  spec: {containers: [{name: main, resources: {limits: {cpu: 4001m}}}]}
  at: "spec.containers[0].resources.limits[cpu]"
- name: above the default limit
  metadata: {namespace: bounded}
  spec: {containers: [{name: main, resources: {requests: {cpu: 2}}}]}
  at: "spec.containers[0].resources.requests[cpu]"
- name: above the ratio
  metadata: {namespace: bounded}
  spec: {containers: [{name: main, resources: {requests: {cpu: 249m}}}]}
  at: "spec.containers[0].resources.limits[cpu]"
- name: above the pod's maximum
  metadata: {namespace: bounded}
  spec: {containers: [{name: main, resources: {limits: {cpu: 4}}}], initContainers: [{name: a, restartPolicy: Always, resources: {limits: {cpu: 3}}}]}
  at: spec

# Classes
- name: classes
  spec: {priorityClassName: high, priority: 100, runtimeClassName: kata, overhead: {cpu: 0.25}}
- name: built-in class
  spec: {priorityClassName: system-node-critical}
- name: unknown priority class
  spec: {priorityClassName: low}
  at: spec.priorityClassName
- name: another priority
  spec: {priorityClassName: high, priority: 5}
  at: spec.priority
- name: another policy
  spec: {priorityClassName: high, preemptionPolicy: Never}
  at: spec.preemptionPolicy
- name: unknown runtime class
  spec: {runtimeClassName: gvisor}
  at: spec.runtimeClassName
- name: another overhead
  spec: {runtimeClassName: kata, overhead: {cpu: 1}}
  at: spec.overhead
- name: against the class's selector
  spec: {runtimeClassName: kata, nodeSelector: {runtime: runc}}
  at: "spec.nodeSelector[runtime]"

# Tolerations and gates
- name: tolerates all
  spec: {tolerations: [{operator: Exists}]}
- name: no key
  spec: {tolerations: [{effect: NoSchedule}]}
  at: "spec.tolerations[0].key"
- name: operator
  spec: {tolerations: [{key: a, operator: Equals}]}
  at: "spec.tolerations[0].operator"
- name: Exists with a value
  spec: {tolerations: [{key: a, operator: Exists, value: b}]}
  at: "spec.tolerations[0].value"
- name: effect
  spec: {tolerations: [{key: a, effect: Noschedule}]}
  at: "spec.tolerations[0].effect"
- name: seconds without NoExecute
  spec: {tolerations: [{key: a, tolerationSeconds: 0}]}
  at: "spec.tolerations[0].effect"
- name: taint's spelling
  spec: {tolerations: [{key: "gpu=true:NoSchedule"}]}
  at: "spec.tolerations[0].key"
- name: gate twice
  spec: {schedulingGates: [{name: a}, {name: a}]}
  at: "spec.schedulingGates[1].name"
- name: gated and bound
  spec: {schedulingGates: [{name: a}], nodeName: b}
  at: spec.nodeName
- name: nameless claim
  spec: {volumes: [{name: a, persistentVolumeClaim: {}}]}
  at: "spec.volumes[0].persistentVolumeClaim.claimName"

# Node affinity
- name: selector value
  spec: {nodeSelector: {gpu: NVIDIA A100}}
  at: "spec.nodeSelector[gpu]"
- name: no terms
  spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}}}
  at: nodeSelectorTerms
- name: empty term
  spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]}}}}
- name: In nothing
  spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}}}
  at: "matchExpressions[0].values"
- name: Exists something
  spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists, values: [b]}]}]}}}}
  at: "matchExpressions[0].values"
- name: Gt a word
  spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gt, values: [b]}]}]}}}}
- name: Gt a negative number
  spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gt, values: ["-1"]}]}]}}}}
  at: "values[0]"
- name: another field
  spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: spec.x, operator: In, values: [b]}]}]}}}}
  at: "matchFields[0].key"
- name: two names
  spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}]}}}}
  at: "matchFields[0].values"
- name: any preferred value
  spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: In, values: [b c]}]}}]}}}
- name: weight
  spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 101}]}}}
  at: "[0].weight"

# Inter-pod affinity
- name: no selector
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}}
- name: no topology key
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {}}]}}}
  at: topologyKey
- name: Gt on pods
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchExpressions: [{key: a, operator: Gt, values: ["1"]}]}}]}}}
  at: operator
- name: namespace
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, namespaces: [a.b]}]}}}
  at: "namespaces[0]"
- name: keys without a selector
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, matchLabelKeys: [a]}]}}}
  at: matchLabelKeys
- name: key in the selector
  metadata: {labels: {a: b}}
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [a]}]}}}
  at: matchLabelKeys
- name: key that the pod lacks
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [a]}]}}}
- name: mismatch key in the selector
  metadata: {labels: {a: b}}
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchExpressions: [{key: a, operator: Exists}]}, mismatchLabelKeys: [a]}]}}}
- name: match and mismatch
  spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [a]}]}}}
  at: mismatchLabelKeys

# Topology spread
- name: spread
  spec: {topologySpreadConstraints: [&spread {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]}
- name: spread twice
  spec: {topologySpreadConstraints: [*spread, *spread]}
  at: "[1].topologyKey"
- name: skew 0
  spec: {topologySpreadConstraints: [{<<: *spread, maxSkew: 0}]}
  at: maxSkew
- name: no action
  spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone}]}
  at: whenUnsatisfiable
- name: soft minDomains
  spec: {topologySpreadConstraints: [{<<: *spread, whenUnsatisfiable: ScheduleAnyway, minDomains: 2}]}
  at: minDomains
- name: policy
  spec: {topologySpreadConstraints: [{<<: *spread, nodeTaintsPolicy: Honour}]}
  at: nodeTaintsPolicy
- name: spread key in the selector
  metadata: {labels: {a: b}}
  spec: {topologySpreadConstraints: [{<<: *spread, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [a]}]}
  at: matchLabelKeys
