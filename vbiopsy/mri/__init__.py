"""DCE-MRI studies: reading, alignment, maps, regions and segmentation."""
