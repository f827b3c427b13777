"""Small helpers that any package may use. They import nothing of gpuprof but its errors."""
