apiVersion: batch/v1
kind: Job
metadata:
  name: scale-up
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    metadata:
      annotations:
        snug.scheduler/gang-size: "3"
        snug.scheduler/within: nvidia.com/gpu.clique
    spec:
      restartPolicy: Never
      tolerations:
        - {key: multi-node, effect: NoSchedule}
      containers:
        - name: main
          image: example.com/scale-up
          resources:
            limits: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "4"}
