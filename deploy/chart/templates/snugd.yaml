{{- $snugd := list . "snugd" }}
{{- $own := .Values.snugd }}

{{- $config := eq .Values.scheduler.mode "extender" | ternary (dict "gpuRulesOnly" true "shortlist" 1 "evict" true) (dict "evict" true) }}
{{- range $key, $value := $own.config }}{{ $_ := set $config $key $value }}{{ end }}
{{- $files := dict "snugd.yaml" (toYaml $config) }}
{{- with $own.manifests }}
{{- $_ := set $files "manifests.yaml" (dict "apiVersion" "v1" "kind" "List" "items" . | toYaml) }}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata: {{- include "snug.metadata" $snugd | nindent 2 }}
data: {{- toYaml $files | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "snug.metadata" $snugd | nindent 2 }}
spec:
  selector: {{- include "snug.selector" $snugd | nindent 4 }}
  ports:
    - {name: https, port: 8888, targetPort: https}
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: tls}
    {{- if .Values.admission.enabled }}
    - {name: admission, port: 443, targetPort: admission, appProtocol: https}
    {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "snug.metadata" $snugd | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "snug.selector" $snugd | nindent 6 }}
  template:
    metadata: {{- include "snug.podMetadata" (list . "snugd" $own (toJson $files | sha256sum)) | nindent 6 }}
    spec:
      {{- include "snug.replicaSpec" (append $snugd $own) | nindent 6 }}
      containers:
        - name: snugd
          image: {{ include "snug.image" . | quote }}
          command: [snugd]
          args:
            - --config=/etc/snug/config/snugd.yaml
            {{- if $own.manifests }}
            - --in-cluster
            - --cluster=/etc/snug/config/manifests.yaml
            {{- end }}
            - --http=:8888
            - --grpc=:50051
            - --tls-cert=/etc/snug/tls/tls.crt
            - --tls-key=/etc/snug/tls/tls.key
            - --tls-client-ca=/etc/snug/tls/ca.crt
            - --tls-client-name=snug-scheduler
            - --tls-client-name={{ include "snug.host" . }}
            - --tls-leader-name={{ include "snug.host" . }}
            # Even one replica overlaps with its successor during an upgrade.
            - --leader-elect
            - --lease={{ .Release.Namespace }}/{{ include "snug.name" $snugd }}
            - --advertise={{ $own.ipv6 | ternary "[$(POD_IP)]" "$(POD_IP)" }}:8888
            {{- if .Values.admission.enabled }}
            - --admission=:{{ .Values.admission.port }}
            - --scheduler-name={{ .Values.schedulerName }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: https, containerPort: 8888}
            - {name: grpc, containerPort: 50051}
            {{- if .Values.admission.enabled }}
            - {name: admission, containerPort: {{ .Values.admission.port }}}
            {{- end }}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 3
          lifecycle:
            # snugd takes no calls after SIGTERM, so it leaves the Service first.
            preStop:
              sleep: {seconds: 5}
          {{- include "snug.restrictedContainer" (list . $own) | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/snug/config, readOnly: true}
            - {name: tls, mountPath: /etc/snug/tls, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ include "snug.name" $snugd }}}
        - name: tls
          secret: {secretName: {{ include "snug.secretName" (list . "snugd") | quote }}, defaultMode: 0440}
