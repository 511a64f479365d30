"""What only TorchScript's compiler refuses."""
