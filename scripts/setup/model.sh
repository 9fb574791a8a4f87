#!/usr/bin/env bash
# The model of search by meaning, as its publisher has it and as the hub keeps it. Packing checks the files' hashes.
# With --embed, it is also put where `go build -tags embed_model` takes it from.
. "$(dirname "$0")/../lib.sh"

constant() { sed -n "s/^\t$1 *= \"\(.*\)\"$/\1/p" internal/system/meaning/files.go; }
address=${HF_ENDPOINT:-https://huggingface.co}/$(constant Repository)/resolve/$(constant revision)
for file in vocab.txt model.safetensors; do
  once "minilm-$file" curl -fsSL --retry 3 --create-dirs -o "$TOOLS/minilm/$file" "$address/$file"
done
packed=$TOOLS/minilm/all-MiniLM-L6-v2.packed
[[ $packed -nt internal/system/meaning/files.go ]] || go run ./packaging model "$TOOLS/minilm" "$packed"
if [[ ${1-} == --embed ]]; then
  cp "$packed" internal/system/meaning/model.packed
fi
