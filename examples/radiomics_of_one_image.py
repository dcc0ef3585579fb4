"""Extract pyradiomics' features from one image and mask. Run `vbiopsy demo --out demo` first."""

import SimpleITK as sitk

import vbiopsy

image = sitk.ReadImage("demo/cohort/sim-001/post1.nii.gz")
mask = sitk.ReadImage("demo/cohort/sim-001/mask.nii.gz")
parameters = {"setting": {"binCount": 32}, "featureClass": {"shape": ["Sphericity"], "glcm": ["Contrast"]}}

for name, value in vbiopsy.radiomics.extract(image, mask, parameters).items():
    print(f"{name}: {value:.3f}")
