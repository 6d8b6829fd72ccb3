"""Speed on this machine. All but `engine` and `speech` needs only torch, numpy and safetensors."""
