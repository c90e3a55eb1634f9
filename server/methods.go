package server

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/admission"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// roles gives each call the least role that may make it. Where there are
// credentials, a call that is missing here is refused to everyone.
var roles = map[string]access.Role{
	grpc_health_v1.Health_Check_FullMethodName: access.Anyone,
	grpc_health_v1.Health_List_FullMethodName:  access.Anyone,
	grpc_health_v1.Health_Watch_FullMethodName: access.Anyone,

	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      access.Reader,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: access.Reader,

	pb.StockService_GetAvailability_FullMethodName:  access.Reader,
	pb.StockService_GetReservation_FullMethodName:   access.Reader,
	pb.StockService_ListReservations_FullMethodName: access.Reader,
	pb.StockService_WatchReservation_FullMethodName: access.Reader,
	pb.StockService_WatchChanges_FullMethodName:     access.Reader,
	pb.AdminService_GetEvent_FullMethodName:         access.Reader,
	pb.AdminService_ListEvents_FullMethodName:       access.Reader,

	pb.StockService_Reserve_FullMethodName:       access.Caller,
	pb.StockService_Submit_FullMethodName:        access.Caller,
	pb.StockService_Confirm_FullMethodName:       access.Caller,
	pb.StockService_Cancel_FullMethodName:        access.Caller,
	pb.StockService_Extend_FullMethodName:        access.Caller,
	pb.StockService_ReturnTickets_FullMethodName: access.Caller,

	pb.AdminService_ApplyEvent_FullMethodName:         access.Admin,
	pb.AdminService_SetShardCount_FullMethodName:      access.Admin,
	pb.AdminService_SetPaused_FullMethodName:          access.Admin,
	pb.AdminService_Audit_FullMethodName:              access.Admin,
	pb.AdminService_ListHistory_FullMethodName:        access.Admin,
	pb.AdminService_ExportReservations_FullMethodName: access.Admin,
	pb.AdminService_DeleteEvent_FullMethodName:        access.Admin,
	pb.AdminService_CheckDatabase_FullMethodName:      access.Admin,
	pb.AdminService_ListRateLimits_FullMethodName:     access.Admin,
	pb.AdminService_SetRateLimit_FullMethodName:       access.Admin,
	pb.AdminService_RemoveRateLimit_FullMethodName:    access.Admin,
}

// classes gives each call of StockService its priority. All others are Control.
var classes = map[string]admission.Class{
	pb.StockService_Confirm_FullMethodName:          admission.Finish,
	pb.StockService_Cancel_FullMethodName:           admission.Finish,
	pb.StockService_Extend_FullMethodName:           admission.Finish,
	pb.StockService_ReturnTickets_FullMethodName:    admission.Finish,
	pb.StockService_Reserve_FullMethodName:          admission.Purchase,
	pb.StockService_Submit_FullMethodName:           admission.Purchase,
	pb.StockService_GetAvailability_FullMethodName:  admission.Cached,
	pb.StockService_GetReservation_FullMethodName:   admission.Lookup,
	pb.StockService_ListReservations_FullMethodName: admission.Lookup,
}

// classOf returns a call's priority. What readers may ask of AdminService is a look-up
// unless an admin asks, or a flood of it could not be shed.
func classOf(ctx context.Context, fullMethod string) admission.Class {
	class := classes[fullMethod]
	if class == admission.Control && !isAdmin(ctx) {
		return admission.Lookup
	}
	return class
}

// shortName turns /stockshard.v1.StockService/Reserve into Reserve.
func shortName(fullMethod string) string {
	return fullMethod[strings.LastIndexByte(fullMethod, '/')+1:]
}

// isOurs tells our services from health and reflection.
func isOurs(fullMethod string) bool { return strings.HasPrefix(fullMethod, "/stockshard.") }

// isLimited tells the calls that rate limits cover. Confirm's buyer has paid.
func isLimited(fullMethod string) bool {
	return strings.HasPrefix(fullMethod, "/stockshard.v1.StockService/") && fullMethod != pb.StockService_Confirm_FullMethodName
}

// limitedMethods returns the names that a rate limit may hold.
func limitedMethods() (names []string) {
	for method := range roles {
		if isLimited(method) {
			names = append(names, shortName(method))
		}
	}
	slices.Sort(names)
	return names
}
