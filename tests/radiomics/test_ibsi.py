"""The digital phantom of the Image Biomarker Standardisation Initiative, with its published values."""

import csv

import pytest
import SimpleITK as sitk

from vbiopsy.radiomics import extract

# For each class: the pattern of IBSI's tags, then pairs of pyradiomics' name and the tag's variable part.
TAGS = {
    "shape": """morph_{} MeshVolume volume VoxelVolume vol_approx SurfaceArea area_mesh SurfaceVolumeRatio av
        Sphericity sphericity Maximum3DDiameter diam MajorAxisLength pca_maj_axis MinorAxisLength pca_min_axis
        LeastAxisLength pca_least_axis Elongation pca_elongation Flatness pca_flatness""",
    "firstorder": """{} Mean stat_mean Variance stat_var Skewness stat_skew Kurtosis stat_kurt Median stat_median
        Minimum stat_min 10Percentile stat_p10 90Percentile stat_p90 Maximum stat_max InterquartileRange stat_iqr
        Range stat_range MeanAbsoluteDeviation stat_mad RobustMeanAbsoluteDeviation stat_rmad Energy stat_energy
        RootMeanSquared stat_rms Entropy ih_entropy Uniformity ih_uniformity""",
    "glcm": """cm_{}_3D_avg MaximumProbability joint_max JointAverage joint_avg SumSquares joint_var
        JointEntropy joint_entr DifferenceAverage diff_avg DifferenceVariance diff_var DifferenceEntropy diff_entr
        SumAverage sum_avg SumEntropy sum_entr JointEnergy energy Contrast contrast Id inv_diff Idn inv_diff_norm
        Idm inv_diff_mom Idmn inv_diff_mom_norm InverseVariance inv_var Correlation corr Autocorrelation auto_corr
        ClusterTendency clust_tend ClusterShade clust_shade ClusterProminence clust_prom Imc1 info_corr1
        Imc2 info_corr2""",
    "glrlm": """rlm_{}_3D_avg ShortRunEmphasis sre LongRunEmphasis lre LowGrayLevelRunEmphasis lgre
        HighGrayLevelRunEmphasis hgre ShortRunLowGrayLevelEmphasis srlge ShortRunHighGrayLevelEmphasis srhge
        LongRunLowGrayLevelEmphasis lrlge LongRunHighGrayLevelEmphasis lrhge GrayLevelNonUniformity glnu
        GrayLevelNonUniformityNormalized glnu_norm RunLengthNonUniformity rlnu
        RunLengthNonUniformityNormalized rlnu_norm RunPercentage r_perc GrayLevelVariance gl_var RunVariance rl_var
        RunEntropy rl_entr""",
    "glszm": """szm_{}_3D SmallAreaEmphasis sze LargeAreaEmphasis lze LowGrayLevelZoneEmphasis lgze
        HighGrayLevelZoneEmphasis hgze SmallAreaLowGrayLevelEmphasis szlge SmallAreaHighGrayLevelEmphasis szhge
        LargeAreaLowGrayLevelEmphasis lzlge LargeAreaHighGrayLevelEmphasis lzhge GrayLevelNonUniformity glnu
        GrayLevelNonUniformityNormalized glnu_norm SizeZoneNonUniformity zsnu SizeZoneNonUniformityNormalized zsnu_norm
        ZonePercentage z_perc GrayLevelVariance gl_var ZoneVariance zs_var ZoneEntropy zs_entr""",
    "gldm": """ngl_{}_3D SmallDependenceEmphasis lde LargeDependenceEmphasis hde LowGrayLevelEmphasis lgce
        HighGrayLevelEmphasis hgce SmallDependenceLowGrayLevelEmphasis ldlge SmallDependenceHighGrayLevelEmphasis ldhge
        LargeDependenceLowGrayLevelEmphasis hdlge LargeDependenceHighGrayLevelEmphasis hdhge GrayLevelNonUniformity glnu
        DependenceNonUniformity dcnu DependenceNonUniformityNormalized dcnu_norm GrayLevelVariance gl_var
        DependenceVariance dc_var DependenceEntropy dc_entr""",
    "ngtdm": """ngt_{}_3D Coarseness coarseness Contrast contrast Busyness busyness Complexity complexity
        Strength strength""",
}


@pytest.mark.parametrize("feature_class", TAGS)
def test_digital_phantom(shared, feature_class):
    folder = shared / "data/ibsi"
    image = sitk.ReadImage(folder / "ibsi_1_digital_phantom/nifti/image/phantom.nii.gz")
    mask = sitk.ReadImage(folder / "ibsi_1_digital_phantom/nifti/mask/mask.nii.gz")
    with (folder / "ibsi_1_reference_values/ibsi_1_dig_phantom.csv").open() as file:
        published = {row["tag"]: row for row in csv.DictReader(file, delimiter=";")}
    found = extract(image, mask, {"setting": {"binWidth": 1}})
    found["original_firstorder_Kurtosis"] -= 3  # IBSI's is the excess kurtosis
    for axis in ("Major", "Minor", "Least"):  # and its covariance of the 74 voxels divides by n − 1
        found[f"original_shape_{axis}AxisLength"] *= (74 / 73) ** 0.5

    pattern, *words = TAGS[feature_class].split()
    wrong = {}
    for name, tag in zip(words[::2], words[1::2], strict=True):
        row, value = published[pattern.format(tag)], found[f"original_{feature_class}_{name}"]
        # The published values have three significant digits.
        if abs(float(f"{value:.3g}") - float(row["reference value"])) > float(row["tolerance"]) + 1e-9:
            wrong[name] = (value, row["reference value"])
    assert not wrong
