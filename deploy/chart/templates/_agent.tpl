{{/* The Pod Security level that a namespace enforces, if it keeps a privileged pod out. */}}
{{- define "snug.podSecurityLimit" -}}
{{- $level := lookup "v1" "Namespace" "" . | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "" }}
{{- if has $level (list "baseline" "restricted") }}{{ $level }}{{ end }}
{{- end }}

{{/* Every template must see the same, so it is kept in $. */}}
{{- define "snug.agentNamespace" -}}
{{- if not (hasKey . "agentNamespace") }}
  {{- $default := include "snug.podSecurityLimit" .Release.Namespace | empty | ternary .Release.Namespace "kube-system" }}
  {{- $_ := set . "agentNamespace" (.Values.agent.namespace | default $default) }}
{{- end }}
{{- .agentNamespace }}
{{- end }}

{{/* The agent's nodes, unless agent.affinity names them. A node must match one of the terms. */}}
{{- define "snug.agentAffinity" -}}
{{- $ways := list (list (dict "key" "snug.scheduler/agent" "operator" "In" "values" (list "true"))) }}
{{- if .Values.agent.nodeSelector }}
  {{- $ways = list list }}
{{- /* To enforce, the agent replaces NVIDIA's device plugin, so its nodes are chosen by hand. */}}
{{- else if ne .Values.agent.mode "enforce" }}
  {{- range include "snug.nvidiaLabels" . | fromYamlArray }}{{ $ways = append $ways (list .) }}{{ end }}
{{- end -}}
nodeAffinity:
  requiredDuringSchedulingIgnoredDuringExecution:
    nodeSelectorTerms:
      {{- range $ways }}
      - matchExpressions:
          {{- range . }}
          - {{ toJson . }}
          {{- end }}
          - {key: snug.scheduler/agent, operator: NotIn, values: ["false"]}
          - {key: kubernetes.io/os, operator: NotIn, values: [windows]}
      {{- end }}
{{- end }}

{{/* The labels by which a node says that it has NVIDIA GPUs. */}}
{{- define "snug.nvidiaLabels" -}}
# GPU Operator, and EKS's NVIDIA images
- {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
# NVIDIA's DRA driver
- {key: nvidia.com/dra-kubelet-plugin, operator: In, values: ["true"]}
# Node Feature Discovery, by PCI vendor or by class and vendor
- {key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}
- {key: feature.node.kubernetes.io/pci-0300_10de.present, operator: In, values: ["true"]}
- {key: feature.node.kubernetes.io/pci-0302_10de.present, operator: In, values: ["true"]}
# GKE
- {key: cloud.google.com/gke-accelerator, operator: Exists}
# Karpenter on AWS, and EKS Auto Mode
- {key: karpenter.k8s.aws/instance-gpu-manufacturer, operator: In, values: [nvidia]}
- {key: eks.amazonaws.com/instance-gpu-manufacturer, operator: In, values: [nvidia]}
# AKS, and Karpenter on Azure
- {key: kubernetes.azure.com/accelerator, operator: In, values: [nvidia]}
- {key: karpenter.azure.com/sku-gpu-manufacturer, operator: In, values: [nvidia]}
{{- end }}
