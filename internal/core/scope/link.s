// This empty file lets scope.go declare functions that have no body.
