# fleetsweep's settings, each at its default. Those that have no default are commented out, with an example.
#
# Name this file with --config or FLEETSWEEP_CONFIG, or copy it to fleetsweep/config.yaml in your config folder
# (~/.config on Linux). A key is the name of its flag. A flag overrides a FLEETSWEEP_* variable, which overrides this
# file. --yes, --force and --all work on the command line only.

## The hub

# The hub's kubeconfig. Without it: $KUBECONFIG, then ~/.kube/config, then the Pod's service account.
# kubeconfig: ~/.kube/hub.yaml

# The context in that kubeconfig, instead of the current one.
# context: control-plane

# The inventory's namespace, instead of the context's.
# namespace: kcp-system

# Read the inventory from every namespace. Members are then named namespace/name.
all-namespaces: false

## The inventory

# Its source: secrets, kyma, capi, karmada, ocm, argocd, contexts or files=DIR.
from: secrets

# For the source "secrets": the labels of the members' Secrets.
secret-selector: fleetsweep.io/member=true

# For the source "secrets": the key that holds the kubeconfig.
secret-key: kubeconfig

## What a kubeconfig from the hub may do

# The exec plugins that it may run, each as a whole command line, with * for a word. None by default.
# allow-exec: ["AWS_PROFILE=* aws --region * eks get-token --cluster-name * --output json"]

# Let it skip TLS verification.
allow-insecure-tls: false

## Members: all that is set here intersects

# Only the members with these labels.
# selector: env=dev

# Only the members with these names.
# cluster: [trial-7, trial-9]

# Only the members named in this file, one a line.
# clusters-from: expired.txt

# Leave out the members with these names. --exclude and FLEETSWEEP_EXCLUDE add to this list, in every command.
# exclude: [demo]

# Only the members that are older than this.
# older-than: 14d

# Only part I of N of the fleet. I counts from 0.
# shard: 0/4

# Do not skip a member that is the hub itself.
include-hub: false

# Exit 0, not 2, when no member is selected or eligible.
allow-empty: false

## The policy

# Its parameters. `fleetsweep policy show POLICY` lists them. --set overrides them one by one.
# set: ["plans=trial,free"]

# How long each step waits for its objects to go, instead of the policy's own wait.
# wait: 10m

## Pace

# Members at work at once. One that only waits does not count.
concurrency: 128

# Members that have started and not ended, at work or waiting.
max-open: 1000

# Requests in flight to one cluster.
max-inflight: 64

# Requests a second to one cluster. No limit by default.
# qps: 50

# How long a cluster's first answer may take. Later requests get six times as long.
connect-timeout: 10s

# Stop the whole run after this long.
# timeout: 2h

## Brakes: all are off by default, and each shard has its own

# Refuse to start with more members than this.
# max-clusters: 500

# Block a member that has more objects to remove than this.
# max-objects: 1000

# Go in waves, and stop after one in which no changed member finished. The sizes are running totals.
# waves: 1,10%,100%

# Stop after this many changed members have failed: a number or a percentage. At most so many run at once.
# max-failures: 5

## Approval

# What a plan binds: objects (only those listed may go) or clusters (members, policy and parameters).
pin: objects

# Why this is done, for the report.
# reason: CHG-1234

## Backups

# Whether to save what a run deletes or changes, whatever the policy says.
# backup: true

# The age private key of the backups. The default is fleetsweep/backup.key in the user's config folder.
# backup-key: ~/keys/fleetsweep.key

# Encrypt backups for these age public keys, or files of them, instead of that key.
# backup-recipient: [/etc/fleetsweep/team.txt]

# How long a backup is kept.
backup-retention: 30d

## Output

# Where to write the report, instead of a new file in the user's state folder. It is never overwritten.
# report: /reports/tonight.json

# The format of stdout: table, wide, json, yaml, csv, markdown, junit or html.
output: table

# Exit 1 on these outcomes too.
# fail-on: [forced, kept]

# The least level to log: debug, info, warn or error.
log-level: info

# The format of logs and progress on stderr: text or json.
log-format: text

## fleetsweep hub

# Other namespaces whose inventory a Sweep may ask to read.
# inventory-namespaces: [team-a, team-b]

# The folder for the Sweeps' reports. Without it: fleetsweep/hub in the user's state folder.
# state-dir: /reports

# The address of /metrics, /healthz and /readyz.
listen: 127.0.0.1:8080

# Act only while holding the namespace's lease.
leader-elect: true

# How long a standby waits for a controller that has died.
lease-duration: 15s
