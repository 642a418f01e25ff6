# Makes TEMPORAL_NAMESPACE exist, with HISTORY_RETENTION. Safe to repeat.
set -eu

# Temporal opens its port some seconds before it can answer.
for _ in $(seq 30); do
    verb=create
    temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 && verb=update
    temporal operator namespace "$verb" --namespace "$TEMPORAL_NAMESPACE" --retention "$HISTORY_RETENTION" && exit 0
    sleep 2
done
exit 1
