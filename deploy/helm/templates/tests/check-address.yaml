{{- /* The kubelet puts every Service's IP into the environment of the namespace's pods. */ -}}
{{- $serviceIP := printf "$(%s_SERVICE_HOST)" (include "nfs.fullname" . | upper | replace "-" "_") -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ printf "%s-test" (include "nfs.fullname" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  # Without the app label, the Service sends no NFS traffic here.
  labels:
    {{- omit (include "nfs.labels" . | fromYaml) "app" | toYaml | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  serviceAccountName: {{ include "nfs.serviceAccount" . | quote }}
  automountServiceAccountToken: false
  enableServiceLinks: true
  # The network and the files with which the kubelet mounts.
  hostNetwork: true
  dnsPolicy: Default
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- with get $.Values $key }}
  {{ $key }}:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  containers:
    - name: check-address
      image: {{ include "nfs.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        - check-address
        - -wait=1m
        - -node-resolv-conf=/node/resolv.conf
        - -node-hosts-file=/node/hosts
        - {{ include "nfs.host" . | default $serviceIP | quote }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        runAsUser: 65534
        runAsGroup: 65534
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: node-resolv-conf, mountPath: /node/resolv.conf, readOnly: true}
        - {name: node-hosts, mountPath: /node/hosts, readOnly: true}
  volumes:
    - name: node-resolv-conf
      hostPath: {path: /etc/resolv.conf, type: File}
    - name: node-hosts
      hostPath: {path: /etc/hosts, type: File}
