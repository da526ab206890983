{{- if .Values.provisioner.enabled }}
{{- $provisioner := list . "snug-provisioner" }}
{{- $own := .Values.provisioner }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "snug.metadata" $provisioner | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- include "snug.selector" $provisioner | nindent 6 }}
  template:
    metadata: {{- include "snug.podMetadata" (list . "snug-provisioner" $own (include "snug.caBundle" . | sha256sum)) | nindent 6 }}
    spec:
      {{- include "snug.replicaSpec" (append $provisioner $own) | nindent 6 }}
      containers:
        - name: provisioner
          image: {{ include "snug.image" . | quote }}
          command: [snug-provisioner]
          args:
            - --provider={{ $own.provider }}
            - --namespace={{ .Release.Namespace }}
            - --http=:8080
            - --snugd={{ include "snug.host" . }}:50051
            - --tls-ca=/etc/snug/tls/ca.crt
            - --tls-server-name={{ include "snug.host" . }}
            - --token-file=/var/run/secrets/kubernetes.io/serviceaccount/token
            {{- range $key, $value := $own.config }}
            - {{ printf "--%s=%s" (kebabcase $key) (kindIs "slice" $value | ternary $value (list $value) | join ",") | quote }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {port: http, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: http, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 3
          {{- include "snug.restrictedContainer" (list . $own) | nindent 10 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/snug/tls, readOnly: true}
      volumes:
        # It only asks questions, for which its token is enough, so it gets no key.
        - name: tls
          secret:
            secretName: {{ include "snug.secretName" (list . "snugd") | quote }}
            items: [{key: ca.crt, path: ca.crt}]
{{- end }}
