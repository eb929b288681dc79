{{- if and .Values.rbac.create (.Capabilities.APIVersions.Has "security.openshift.io/v1") -}}
{{- $context := include "nfs.securityContext" . | fromYaml -}}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ include "nfs.fullname" . | quote }}
  labels:
    {{- include "nfs.labels" . | nindent 4 }}
users:
  - system:serviceaccount:{{ .Release.Namespace }}:{{ include "nfs.serviceAccount" . }}
allowedCapabilities: {{ toJson $context.capabilities.add }}
allowPrivilegedContainer: {{ $context.privileged | default false }}
# For the node's resolver files, and the test pod on the node's network.
allowHostDirVolumePlugin: true
allowHostNetwork: true
allowHostIPC: false
allowHostPID: false
allowHostPorts: false
readOnlyRootFilesystem: false
runAsUser: {type: RunAsAny}
seLinuxContext: {type: MustRunAs}
# Any other type would assign a group, and the kubelet would give it every volume's files.
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
volumes: [emptyDir, hostPath, persistentVolumeClaim, projected]
{{- end }}
