"""Rules that give the layers around attention the form for which a runtime has its fastest kernels."""
