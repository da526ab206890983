{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "snug.metadata" (list . "snugd") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "snug.selector" (list . "snugd") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8888}, {port: 50051}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: {{ quote .Release.Name }}}
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [snugd, snug-scheduler, snug-provisioner]}
        {{- with .Values.networkPolicy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- if .Values.admission.enabled }}
    # No selector finds a managed API server. This port tells nothing about the cluster.
    - ports: [{port: {{ .Values.admission.port }}}]
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "snug.metadata" (list . "snug-scheduler") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "snug.selector" (list . "snug-scheduler") | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.clients }}
  ingress:
    - ports: [{port: 10259}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
{{- if .Values.provisioner.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "snug.metadata" (list . "snug-provisioner") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "snug.selector" (list . "snug-provisioner") | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.clients }}
  ingress:
    - ports: [{port: 8080}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
{{- end }}
