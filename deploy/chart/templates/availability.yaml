{{- $v := .Values }}
{{- $classes := dict }}
{{- range $program, $own := dict "snugd" $v.snugd "snug-scheduler" $v.scheduler "snug-agent" $v.agent "snug-provisioner" $v.provisioner }}
{{- if and (dig "enabled" true $own) (not $own.priorityClassName) }}
{{- $_ := set $classes (include "snug.priorityClass" (list $ $program $own)) true }}
{{- end }}
{{- end }}
{{- /* Not system-cluster-critical, which some clouds admit only to kube-system. */}}
{{- range $class, $_ := $classes }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {{- include "snug.clusterMetadata" (list $ $class) | nindent 2 }}
value: 1000000000
{{- if eq $class "snug-critical" }}
description: For snug's own pods, without which no GPU pod is scheduled.
{{- else }}
preemptionPolicy: Never
description: For an agent that only reports, which is not worth a running pod.
{{- end }}
{{- end }}

{{- if $v.disruptionBudget.enabled }}
{{- range $program := list "snugd" "snug-scheduler" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "snug.metadata" (list $ $program) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "snug.selector" (list $ $program) | nindent 6 }}
{{- end }}
{{- end }}
