# The image that you have built from the Dockerfile, with its tag. Required.
image: ""
imagePullSecrets: []

replicas: 3
# How many replicas a node drain may stop at once.
maxUnavailable: 1

# Each of these names a Secret that you have made. It is mounted as files.
secrets:
  # Key: dsn. Required.
  database: ""
  # Key: dsn, for a user that may change the schema. Default: the one above.
  migration: ""
  # Key: ca.crt, the authority that signed the database's certificate.
  databaseCA: ""
  # Keys: tls.crt and tls.key. Required, unless insecure is set.
  tls: ""
  # Key: tokens. This or clientCA is required, unless insecure is set.
  tokens: ""
  # Key: ca.crt, the authority that signs your callers' certificates.
  clientCA: ""
  # Key: url.
  redis: ""

# Serve without TLS or credentials, as behind a mesh that provides both.
insecure: false
httpAPI: false
# More flags for stockshard serve, such as --max-connections=64.
extraArgs: []
# More variables for the replicas and the migration, such as STOCKSHARD_DATABASE_SERVER_NAME.
env: []

resources:
  requests: {cpu: "1", memory: 512Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
