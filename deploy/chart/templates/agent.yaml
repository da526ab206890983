{{- if .Values.agent.enabled }}
{{- $agent := list . "snug-agent" }}
{{- $own := .Values.agent }}
{{- $enforces := eq $own.mode "enforce" }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "snug.metadata" $agent | nindent 2 }}
spec:
  # One at a time, a rollout would outlast helm's --wait, and one dead node would stop it.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {{- include "snug.selector" $agent | nindent 6 }}
  template:
    metadata: {{- include "snug.podMetadata" (list . "snug-agent" $own "") | nindent 6 }}
    spec:
      {{- include "snug.podSpec" (append $agent $own) | nindent 6 }}
      {{- if not $own.affinity }}
      affinity: {{- include "snug.agentAffinity" . | nindent 8 }}
      {{- end }}
      {{- if ne $own.mode "discover" }}
      # The kubelet's process shows the Topology Manager's policy.
      hostPID: true
      {{- end }}
      containers:
        - name: agent
          image: {{ include "snug.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [snug-agent]
          args:
            - --node=$(NODE_NAME)
            - --pod-uid=$(POD_UID)
            - --host-root=/host
            - --mode={{ $own.mode }}
            - --log-level={{ $own.logLevel }}
            {{- with $own.cdiKind }}
            - --cdi-kind={{ . }}
            {{- end }}
            {{- with $own.handover }}
            - --handover={{ . }}
            {{- end }}
            {{- with $own.kubeletConfig }}
            - {{ print "--kubelet-config=/host" . | quote }}
            {{- end }}
            {{- /* Read from the host, not injected at start, so that a driver may come later. */}}
            {{- if $own.driverRoot }}
            - --nvml=/driver/libnvidia-ml.so.1
            {{- else }}
            {{- range $root := list "/host/run/nvidia/driver/usr" "/host/usr" }}
            {{- range list "lib/x86_64-linux-gnu" "lib/aarch64-linux-gnu" "lib64" }}
            - --nvml={{ $root }}/{{ . }}/libnvidia-ml.so.1
            {{- end }}
            {{- end }}
            - --nvml=/host/home/kubernetes/bin/nvidia/lib64/libnvidia-ml.so.1
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: POD_UID
              valueFrom:
                fieldRef: {fieldPath: metadata.uid}
          resources: {{- $own.resources | default dict | toYaml | nindent 12 }}
          securityContext:
            # NVML opens /dev/nvidia*, and the kubelet's sockets belong to root.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            # A mount for each place of a driver would create the missing ones, or fail to.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            # A privileged container's own /dev lacks devices that appear after it starts.
            - {name: dev, mountPath: /dev}
            {{- if $own.driverRoot }}
            - {name: driver, mountPath: /driver, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- if $enforces }}
            - {name: cdi, mountPath: /host/run/cdi}
            - {name: plugins-registry, mountPath: /var/lib/kubelet/plugins_registry, readOnly: true}
            {{- end }}
          terminationMessagePath: /tmp/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - {name: pod-resources, hostPath: {path: {{ print $own.kubeletRoot "/pod-resources" | quote }}}}
        # The kubelet's --root-dir does not move this one.
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: host, hostPath: {path: /}}
        - {name: dev, hostPath: {path: /dev}}
        {{- with $own.driverRoot }}
        - {name: driver, hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $enforces }}
        - {name: cdi, hostPath: {path: /run/cdi, type: DirectoryOrCreate}}
        - {name: plugins-registry, hostPath: {path: {{ print $own.kubeletRoot "/plugins_registry" | quote }}}}
        {{- end }}
{{- end }}
