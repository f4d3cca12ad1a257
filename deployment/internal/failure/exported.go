package failure

import "reflect"

// Package deployment exports a type of its own for each error here, with the same name and fields.
// It cannot be imported from below, so these methods let errors.As find an error as that type.

func (e *RefusedError) As(target any) bool  { return assignToTwin(e, target) }
func (e *ResourceError) As(target any) bool { return assignToTwin(e, target) }
func (e *PartialError) As(target any) bool  { return assignToTwin(e, target) }

func assignToTwin(err error, target any) bool {
	value := reflect.ValueOf(err)
	slot := reflect.ValueOf(target).Elem()
	isTwin := slot.Kind() == reflect.Pointer && slot.Type().Elem().Name() == value.Type().Elem().Name() && value.CanConvert(slot.Type())
	if isTwin {
		slot.Set(value.Convert(slot.Type()))
	}
	return isTwin
}
