{{- $v := .Values }}
{{- $probed := printf "port: %d, scheme: %s" (int $v.port) (include "fleet.scheme" . | upper) }}
{{- /* The fleet reads its file once, so a new one needs new pods. */}}
{{- $checksum := dict "holdfast/config-checksum" (include "fleet.config" . | sha256sum) }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "fleet.metadata" . | nindent 2 }}
spec:
  replicas: {{ int $v.replicas }}
  selector:
    matchLabels: {{- include "fleet.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fleet.labels" . | nindent 8 }}
      annotations: {{ merge $checksum ($v.podAnnotations | default dict) | toJson }}
    spec:
      automountServiceAccountToken: false
      {{- with pick $v "imagePullSecrets" "nodeSelector" "tolerations" }}{{ toYaml . | nindent 6 }}{{ end }}
      containers:
        - name: fleet
          image: "{{ $v.image.repository }}:{{ $v.image.tag }}{{ with $v.image.digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args: [fleet, --config, /etc/holdfast/config/fleet.yaml]
          env: {{ toJson $v.env }}
          ports:
            - {name: {{ include "fleet.scheme" . }}, containerPort: {{ int $v.port }}}
          readinessProbe:
            httpGet: {path: /readyz, {{ $probed }}}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, {{ $probed }}}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          # It keeps serving while the Service forgets the pod.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{ toJson $v.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            {{- with $v.runAsUser }}
            runAsUser: {{ int . }}
            runAsGroup: {{ int . }}
            {{- end }}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/holdfast/config, readOnly: true}
            {{- range $index, $name := $v.secrets }}
            - {name: secret-{{ $index }}, mountPath: /etc/holdfast/secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- range $index, $name := $v.configMaps }}
            - {name: configmap-{{ $index }}, mountPath: /etc/holdfast/configmaps/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "fleet.name" . | quote }}}}
        {{- range $index, $name := $v.secrets }}
        - {name: secret-{{ $index }}, secret: {secretName: {{ quote $name }}}}
        {{- end }}
        {{- range $index, $name := $v.configMaps }}
        - {name: configmap-{{ $index }}, configMap: {name: {{ quote $name }}}}
        {{- end }}
