# Two cliques, a and b, of two nodes each. NVLink joins the GPUs of a clique, across its nodes.
# A taint keeps them for jobs of several nodes.
---
apiVersion: v1
kind: Node
metadata:
  name: nvl-a1
  labels: {nvidia.com/gpu.clique: a}
spec:
  taints:
    - {key: multi-node, effect: NoSchedule}
status:
  allocatable: {cpu: "144", memory: 900Gi, pods: "110", nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Node
metadata:
  name: nvl-a2
  labels: {nvidia.com/gpu.clique: a}
spec:
  taints:
    - {key: multi-node, effect: NoSchedule}
status:
  allocatable: {cpu: "144", memory: 900Gi, pods: "110", nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Node
metadata:
  name: nvl-b1
  labels: {nvidia.com/gpu.clique: b}
spec:
  taints:
    - {key: multi-node, effect: NoSchedule}
status:
  allocatable: {cpu: "144", memory: 900Gi, pods: "110", nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Node
metadata:
  name: nvl-b2
  labels: {nvidia.com/gpu.clique: b}
spec:
  taints:
    - {key: multi-node, effect: NoSchedule}
status:
  allocatable: {cpu: "144", memory: 900Gi, pods: "110", nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Pod
metadata:
  name: distill
  annotations: {snug.scheduler/gpus: "0"}
spec:
  nodeName: nvl-a2
  containers:
    - name: main
      image: example.com/distill
      resources:
        limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
status: {phase: Running}
