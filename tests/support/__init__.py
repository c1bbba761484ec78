"""What tests share: private homes, real repositories and towns."""
