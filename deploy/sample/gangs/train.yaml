apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations:
        snug.scheduler/gang-size: "2"
        snug.scheduler/within: nvidia.com/gpu.clique
    spec:
      restartPolicy: Never
      tolerations:
        - {key: multi-node, effect: NoSchedule}
      containers:
        - name: main
          image: example.com/train
          resources:
            limits: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "4"}
