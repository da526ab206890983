{{- /*
The replicas create their Leases, so Helm does not know of them. As a hook, each is deleted, made and
deleted again. By then the Roles are gone, so a replica that is still stopping cannot bring it back.
*/}}
{{- $hooks := dict }}
{{- range list "snugd" "snug-scheduler" }}
{{- $_ := set $hooks (include "snug.name" (list $ .)) "post-delete" }}
{{- end }}
{{- if .Values.provisioner.enabled }}
{{- $_ := set $hooks "snug-provisioner" "post-delete" }}
{{- else if lookup "apps/v1" "Deployment" .Release.Namespace (include "snug.name" (list . "snug-provisioner")) }}
{{- /* This upgrade switches it off. */}}
{{- $_ := set $hooks "snug-provisioner" "post-upgrade" }}
{{- end }}

{{- range $name, $when := $hooks }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: {{ quote $.Release.Namespace }}
  name: {{ $name }}
  annotations:
    helm.sh/hook: {{ $when }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
