{{- include "nfs.validate" . -}}
{{- $resolvesName := include "nfs.resolvesName" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "nfs.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  serviceName: {{ include "nfs.fullname" . | quote }}
  # With OrderedReady, an upgrade could not replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "nfs.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nfs.selector" . | nindent 8 }}
      annotations:
        {{- mergeOverwrite (dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false") .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "nfs.serviceAccount" . | quote }}
      # The node's resolver, so that the address is checked as the node will resolve it.
      dnsPolicy: Default
      enableServiceLinks: false
      {{- if or .Values.priorityClass.create .Values.priorityClass.name }}
      priorityClassName: {{ .Values.priorityClass.name | default (include "nfs.fullname" .) | quote }}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ .Chart.Name }}
          image: {{ include "nfs.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            {{- if $resolvesName }}
            - "-node-hosts-file=/node/hosts"
            {{- end }}
            {{- range $name, $value := include "nfs.flags" . | fromYaml }}
            - {{ printf "-%s=%s" $name $value | quote }}
            {{- end }}
          env:
            - name: SERVICE_NAME
              value: {{ include "nfs.fullname" . | quote }}
            {{- range $name, $field := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" "POD_IP" "status.podIP" }}
            - name: {{ $name }}
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: {{ $field }}
            {{- end }}
          ports:
            {{- range include "nfs.ports" . | fromYamlArray }}
            - {name: {{ .name }}, containerPort: {{ .port }}, protocol: TCP}
            - {name: {{ .name }}-udp, containerPort: {{ .port }}, protocol: UDP}
            {{- end }}
            - {name: http, containerPort: 8080, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 5
          # Shows the reason for a refused start in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "nfs.securityContext" . | nindent 12 }}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: data, mountPath: /export}
            - {name: run, mountPath: /run/nfs-provisioner}
            - {name: tmp, mountPath: /tmp}
            {{- if $resolvesName }}
            - {name: node-hosts, mountPath: /node/hosts, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ include "nfs.claim" . | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        # In memory, because the node's disk may be the data disk, and full.
        - name: run
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {medium: Memory}
        {{- if $resolvesName }}
        - name: node-hosts
          hostPath: {path: /etc/hosts, type: File}
        {{- end }}
