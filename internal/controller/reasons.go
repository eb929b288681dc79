package controller

// Reasons of Warning events.
const (
	reasonProvisioningFailed = "ProvisioningFailed"
	reasonDeleteFailed       = "VolumeFailedDelete"
	reasonVolumeKept         = "VolumeKept"
	reasonVolumeUnavailable  = "VolumeUnavailable"
	reasonVolumeRecovered    = "VolumeRecovered"
	reasonUpdateFailed       = "VolumeFailedUpdate"
	reasonWithoutPV          = "VolumeWithoutPV"
	reasonPurgedEarly        = "VolumePurgedEarly"
	reasonPurgeFailed        = "PurgeFailed"
	reasonNFSRestarted       = "NFSRestarted"
	reasonBlankDisk          = "BlankDisk"
	reasonPermissionMissing  = "PermissionMissing"
	reasonAddressFailed      = "AddressCheckFailed"
	reasonAddressWarning     = "AddressWarning"
	reasonOldAddressLost     = "OldAddressLost"
	reasonNearlyFull         = "VolumeNearlyFull"
	reasonFull               = "VolumeFull"
	reasonLimitFailed        = "LimitFailed"
	reasonSharedDisk         = "SharedDisk"
	reasonResizeFailed       = "VolumeResizeFailed"
	reasonCapacityRestored   = "CapacityRestored"
)

// Reasons of Normal events.
const (
	reasonTrashed        = "VolumeTrashed"
	reasonRestored       = "VolumeRestored"
	reasonSizeLimits     = "SizeLimits"
	reasonNoLongerFull   = "VolumeNoLongerFull"
	reasonResizing       = "Resizing"
	reasonResized        = "VolumeResizeSuccessful"
	reasonResizeCanceled = "VolumeResizeCanceled"
)
