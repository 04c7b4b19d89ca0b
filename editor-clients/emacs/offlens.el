(with-eval-after-load 'eglot
  (add-to-list 'eglot-server-programs '((c-mode c++-mode c-ts-mode c++-ts-mode f90-mode fortran-mode) "offlens-lsp")))
