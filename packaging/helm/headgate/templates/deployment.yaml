{{- $rules := include "headgate.rules" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headgate.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "headgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headgate.selector" . | nindent 8 }}
      annotations:
        # What a reload cannot change.
        headgate/restart-settings: {{ pick $rules "store" "workers" "database" | toJson | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      automountServiceAccountToken: false
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: headgate
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - name: ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ .Values.adminToken.secret | quote }}, key: {{ .Values.adminToken.key | quote }}}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          envFrom: {{ toJson .Values.envFrom }}
          ports:
            - {name: http, containerPort: {{ .Values.ports.http }}}
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
          {{- $scheme := ternary "HTTPS" "HTTP" (hasKey (ternary $rules.admin dict (kindIs "map" $rules.admin)) "tls") }}
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The folder, not a subPath, which would never be updated.
            - {name: rules, mountPath: /etc/headgate, readOnly: true}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: rules
          configMap: {name: {{ include "headgate.name" . }}}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
